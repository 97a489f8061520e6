/* Tells from a module's tensors how it is quantised. */
#include "models/files/quantized.h"
#include "models/files/transfer.h"

#include <string.h>

static const struct form {
    const char *arrays[LM_ARRAYS], *group_index;
} forms[] = {
    [TERN_PLAIN_WEIGHT] = {{"weight", "weight_scale", "weight_zero_point"}, "weight_g_idx"},
    [TERN_COMPRESSED_TENSORS] = {{"weight_packed", "weight_scale", "weight_zero_point"},
                                 "weight_g_idx"},
    [TERN_GPTQ] = {{"qweight", "scales", "qzeros"}, "g_idx"},
    [TERN_GPTQ_V2] = {{"qweight", "scales", "qzeros"}, "g_idx"},
    [TERN_AWQ] = {{"qweight", "scales", "qzeros"}, "g_idx"}};

/* Activations stay in 16 bits, so their scales have no use. */
static const char *const needless[] = {"weight_shape", "input_scale", "input_zero_point",
                                       "activation_scale"};

lm_array_shape lm_array_shape_of(lm_array array, tern_weight_layout layout, lm_packing packing,
                                 int64_t outputs, int64_t inputs) {
    int in_word = layout == TERN_PLAIN_WEIGHT ? 1 : packing.kind == TERN_INT4_WEIGHT ? 8 : 4;
    bool packs_outputs = array == LM_ZERO_POINT || (array == LM_VALUES && layout == TERN_AWQ);
    lm_array_shape s = {.outputs_axis = layout > TERN_COMPRESSED_TENSORS,
                        .outputs_each = packs_outputs ? in_word : 1};
    int64_t inputs_each = packs_outputs ? 1 : in_word;
    if (array != LM_VALUES) inputs_each = packing.group ? packing.group : inputs;
    s.sizes[s.outputs_axis] = lm_divide_up(outputs, s.outputs_each);
    s.sizes[!s.outputs_axis] = lm_divide_up(inputs, inputs_each);
    return s;
}

typedef struct search {
    lm_work *work;
    const char *folder;
    const lm_stored_tensors *stored;
    const lm_quantization *quantization;

    /* The module at hand, and what is found of it. */
    const lm_named_module *module;
    int64_t inputs;
    lm_piece piece;
    lm_packing packing;
    tern_weight_layout layout;
} search;

static const lm_stored_tensor *find(const search *s, const char *suffix, bool claims) {
    lm_work names = {0};
    const char *name = lm_format(&names, "%s.%s", s->module->name, suffix);
    const char *other = lm_format(&names, "%s.%s", s->module->other_name, suffix);
    const lm_stored_tensor *found =
        claims ? lm_claim_stored(s->stored, name, other) : lm_find_stored(s->stored, name);
    if (!found) found = lm_find_stored(s->stored, other);
    lm_free(&names);
    return found;
}

static const lm_stored_tensor *require(const search *s, const char *suffix) {
    const lm_stored_tensor *found = find(s, suffix, true);
    if (!found)
        LM_REFUSE(s->work, LM_MISSING_TENSOR, s->folder,
                  lm_format(s->work, "%s.%s", s->module->name, suffix));
    return found;
}

static void require_dtype(const search *s, const lm_stored_tensor *t, bool has_it,
                          const char *expected) {
    if (!has_it)
        LM_REFUSE(s->work, "%s: tensor %s is %s; expected %s", t->path, t->name, t->dtype_name,
                  expected);
}

static bool is_all_zeros(lm_work *whole, const lm_stored_tensor *t) {
    lm_work work = lm_branch(whole);
    const char *bytes = lm_read_stored(&work, t);
    int64_t zeros = 0;
    while (zeros < t->size && !bytes[zeros]) zeros++;
    lm_join(whole, &work);
    return zeros == t->size;
}

static lm_array_shape shape_of(const search *s, lm_array array) {
    return lm_array_shape_of(array, s->layout, s->packing, s->piece.outputs, s->inputs);
}

static bool has_shape(const lm_stored_tensor *t, lm_array_shape shape) {
    return t->rank == 2 && !memcmp(t->shape, shape.sizes, sizeof shape.sizes);
}

static void find_values(search *s) {
    const lm_stored_tensor *values = s->piece.arrays[LM_VALUES] =
        require(s, forms[s->layout].arrays[LM_VALUES]);
    if (!values) return;
    if (s->layout == TERN_PLAIN_WEIGHT) {
        s->packing.kind = values->dtype == TERN_I8 ? TERN_INT8_WEIGHT : TERN_FP8_WEIGHT;
    } else {
        require_dtype(s, values, values->dtype == TERN_I32, "I32");
        s->packing.kind = TERN_INT8_WEIGHT;
        if (s->layout == TERN_AWQ || !has_shape(values, shape_of(s, LM_VALUES)))
            s->packing.kind = TERN_INT4_WEIGHT;
    }
    lm_check_shape(s->work, values, 2, shape_of(s, LM_VALUES).sizes);
}

/* Those of whole rows or tensors are saved with any rank. */
static bool scale_fits(search *s, const lm_stored_tensor *scale, int64_t block, int64_t group) {
    s->packing.group = group < s->inputs ? group : 0;
    s->piece.block = lm_min(block, s->piece.outputs);
    lm_array_shape shape = shape_of(s, LM_SCALE);
    shape.sizes[shape.outputs_axis] = lm_divide_up(s->piece.outputs, block);
    if (shape.outputs_axis || scale->rank > 1)
        return has_shape(scale, shape) && (block == 1 || !shape.outputs_axis);
    return shape.sizes[1] == 1 && *shape.sizes == (scale->rank ? *scale->shape : 1);
}

static void find_scale(search *s) {
    const lm_stored_tensor *scale = find(s, "weight_scale_inv", true);
    if (!scale && !(scale = require(s, forms[s->layout].arrays[LM_SCALE]))) return;
    s->piece.arrays[LM_SCALE] = scale;
    require_dtype(s, scale, lm_is_float(scale->dtype) || !strcmp(scale->dtype_name, "F8_E8M0"),
                  "F32, F16, BF16 or F8_E8M0");
    const lm_quantization *q = s->quantization;
    for (int i = 0; i < LM_MOST_SCHEMES && q->blocks[i].inputs; i++)
        if (scale_fits(s, scale, q->blocks[i].outputs, q->blocks[i].inputs)) return;
    if (scale_fits(s, scale, 1, 0) || scale_fits(s, scale, s->piece.outputs, 0)) return;
    scale_fits(s, scale, 1, q->blocks->inputs);
    lm_array_shape expected = shape_of(s, LM_SCALE);
    if (!expected.outputs_axis)
        *expected.sizes = lm_divide_up(s->piece.outputs, lm_max(q->blocks->outputs, 1));
    lm_check_shape(s->work, scale, 2, expected.sizes);
}

/* Some writers save signed zeros for a symmetric weight. */
static void find_zero_point(search *s) {
    const char *suffix = forms[s->layout].arrays[LM_ZERO_POINT];
    bool is_plain = s->layout == TERN_PLAIN_WEIGHT;
    const lm_stored_tensor *zeros =
        s->layout > TERN_COMPRESSED_TENSORS ? require(s, suffix) : find(s, suffix, true);
    if (!zeros || (zeros->dtype != TERN_I32 && is_all_zeros(s->work, zeros))) return;
    s->piece.arrays[LM_ZERO_POINT] = zeros, s->packing.has_zero_points = true;
    if (s->packing.kind == TERN_FP8_WEIGHT)
        LM_REFUSE(s->work, "%s: tensor %s isn't 0, and fp8 has no zero points", zeros->path,
                  zeros->name);
    require_dtype(s, zeros, zeros->dtype == (is_plain ? TERN_I8 : TERN_I32),
                  is_plain ? "I8" : "I32");
    const lm_stored_tensor *scale = s->piece.arrays[LM_SCALE];
    if (is_plain && scale)
        lm_check_shape(s->work, zeros, (int)scale->rank, scale->shape);
    else
        lm_check_shape(s->work, zeros, 2, shape_of(s, LM_ZERO_POINT).sizes);
}

/* One that rises changes nothing, and nor does the -1 that stands for none. */
static void find_group_index(search *s) {
    const lm_stored_tensor *index = find(s, forms[s->layout].group_index, true);
    if (!index) return;
    require_dtype(s, index, index->dtype == TERN_I32, "I32");
    lm_check_shape(s->work, index, LM_SHAPE(s->inputs));
    if (s->work->status || !s->packing.group) return;
    lm_work work = lm_branch(s->work);
    const int32_t *groups = lm_read_stored(&work, index);
    int64_t group = s->packing.group, count = lm_divide_up(s->inputs, group), unset = 0;
    int64_t *members = lm_allocate(&work, count, sizeof *members);
    bool rises = true, is_sound = true;
    for (int64_t k = 0; k < s->inputs; k++) {
        rises &= groups[k] == k / group, unset += groups[k] == -1;
        is_sound = is_sound && groups[k] >= 0 && groups[k] < count &&
                   members[groups[k]]++ < lm_min(group, s->inputs - groups[k] * group);
    }
    lm_join(s->work, &work);
    if (rises || unset == s->inputs) return;
    if (!is_sound)
        LM_REFUSE(s->work, "%s: tensor %s doesn't give each group its %d inputs", index->path,
                  index->name, (int)group);
    s->piece.group_index = index, s->packing.is_reordered = true;
}

/* Leaves the packing without a kind if the module is stored as floats. */
static void find_quantized(search *s, bool has_bias) {
    const lm_stored_tensor *weight = find(s, "weight", false);
    s->layout = s->quantization->layout;
    if (weight && (weight->dtype == TERN_I8 || weight->dtype == TERN_E4M3))
        s->layout = TERN_PLAIN_WEIGHT;
    else if (weight || !find(s, forms[s->layout].arrays[LM_VALUES], false))
        return;
    find_values(s);
    if (!s->work->status) find_scale(s);
    if (!s->work->status) find_zero_point(s);
    if (!s->work->status) find_group_index(s);
    for (int i = 0; i < LM_COUNT(needless); i++) find(s, needless[i], true);
    /* AutoGPTQ gave every module a bias. */
    const lm_stored_tensor *bias = has_bias ? NULL : find(s, "bias", false);
    if (bias && is_all_zeros(s->work, bias)) find(s, "bias", true);
}

static void find_floats(search *s, lm_packing asked) {
    s->packing = asked, s->layout = TERN_PLAIN_WEIGHT;
    bool flips = s->piece.is_transposed = s->module->module->is_transposed;
    lm_named_tensor wanted = {.rank = 2};
    wanted.shape[flips] = s->piece.outputs, wanted.shape[!flips] = s->inputs;
    if ((s->piece.arrays[LM_VALUES] = require(s, "weight")))
        lm_check_fit(s->work, s->piece.arrays[LM_VALUES], &wanted);
}

static bool are_alike(lm_packing a, lm_packing b) {
    return a.kind == b.kind && a.group == b.group && a.has_zero_points == b.has_zero_points &&
           a.is_reordered == b.is_reordered;
}

/* Q, K and V are one product, and a layer's experts one stack. */
static void check_can_join(const search *s, lm_packing packing, const lm_stored_product *last) {
    const char *reason = NULL;
    const lm_stored_tensor *index = s->piece.group_index;
    if (!are_alike(packing, s->packing) || (packing.kind && last->layout != s->layout))
        reason = "is quantised in another way than";
    else if (index && !lm_have_same_data(s->work, index, last->pieces->group_index))
        reason = "has its inputs in another order than";
    if (reason)
        LM_REFUSE(s->work, "%s: %s %s the %s, which is not implemented", s->folder, s->module->name,
                  reason, s->module->expert ? "other experts" : "layer's q_proj");
}

static void add_piece(search *s, lm_config *config, lm_rows_of_product rows,
                      lm_stored_products *all) {
    const lm_named_module *m = s->module;
    lm_packing *packing = rows.product == LM_HEAD
                              ? &config->head_packing
                              : &config->layer_configs[m->layer].packings[rows.product];
    if (rows.first || m->expert) check_can_join(s, *packing, &all->list[lm_max(all->count - 1, 0)]);
    if (m->module->is_experts && s->packing.is_reordered)
        LM_REFUSE(s->work, "%s: %s has its inputs reordered, which is not implemented for experts",
                  s->folder, m->name);
    *packing = s->packing;
    if (!packing->kind || s->work->status) return;
    int each = shape_of(s, packing->has_zero_points ? LM_ZERO_POINT : LM_VALUES).outputs_each;
    if (rows.first % each || s->piece.first % each)
        LM_REFUSE(s->work, "%s: the outputs of %s don't start at a multiple of %d", s->folder,
                  m->name, each);
    if (!rows.first)
        all->list[all->count++] =
            (lm_stored_product){m->layer, m->expert, rows.product, .layout = s->layout};
    lm_stored_product *product = &all->list[all->count - 1];
    product->pieces[product->piece_count++] = s->piece;
}

lm_stored_products lm_find_products(lm_work *work, const char *folder,
                                    const lm_stored_tensors *stored, const lm_checkpoint_info *info,
                                    lm_config *config, lm_packing asked) {
    lm_named_modules modules = lm_name_modules(work, info->family, config);
    lm_stored_products all = {lm_allocate(work, 2 * modules.count, sizeof *all.list), 0};
    for (int64_t i = 0; i < modules.count && !work->status; i++) {
        const lm_named_module *m = &modules.list[i];
        lm_rows_of_product parts[2] = {lm_rows_in_role(config, m->layer, m->module->parts[0]),
                                       lm_rows_in_role(config, m->layer, m->module->parts[1])};
        if (!parts->count) continue;
        lm_product_shape shape = lm_shape_of(config, m->layer, parts->product);
        search s = {work,
                    folder,
                    stored,
                    &info->quantization,
                    m,
                    shape.inputs,
                    .piece = {.outputs = parts[0].count + parts[1].count}};
        if (!asked.kind)
            find_quantized(&s, shape.has_bias);
        else if (parts->product < LM_ROUTER)
            find_floats(&s, asked);
        for (int part = 0; part < 2 && parts[part].count; part++) {
            s.piece.first = part ? parts->count : 0, s.piece.count = parts[part].count;
            add_piece(&s, config, parts[part], &all);
        }
    }
    /* The cache stays in 16 bits too. */
    for (int64_t i = 0; i < stored->count && !asked.kind; i++) {
        const char *suffix = strrchr(stored->list[i].name, '.');
        stored->list[i].is_claimed |= suffix && lm_has_word(".k_scale .v_scale .kv_scale", suffix);
    }
    return all;
}
