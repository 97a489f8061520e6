#include "models/files/names.h"

#include "models/files/io.h"

#include <fnmatch.h>

lm_rows_of_product lm_rows_in_role(const lm_config *c, int64_t layer, lm_role role) {
    int64_t queries = c->heads * c->head, keys = c->kv_heads * c->head;
    lm_product product;
    switch (role) {
    case LM_QUERY_ROWS: return (lm_rows_of_product){LM_QKV, 0, queries};
    case LM_KEY_ROWS: return (lm_rows_of_product){LM_QKV, queries, keys};
    case LM_VALUE_ROWS: return (lm_rows_of_product){LM_QKV, queries + keys, keys};
    case LM_QKV_ROWS: product = LM_QKV; break;
    case LM_OUT_ROWS: product = LM_OUT; break;
    case LM_GATE_ROWS: product = LM_GATE; break;
    case LM_UP_ROWS: product = LM_UP; break;
    case LM_DOWN_ROWS: product = LM_DOWN; break;
    case LM_ROUTER_ROWS: product = LM_ROUTER; break;
    case LM_HEAD_ROWS: product = LM_HEAD; break;
    default: return (lm_rows_of_product){0};
    }
    return (lm_rows_of_product){product, 0, lm_shape_of(c, layer, product).outputs};
}

/* A layer has either an MLP's modules or each expert's. */
static int64_t count_copies(const lm_config *c, int64_t layer, const lm_module *module) {
    lm_role role = *module->parts;
    if (role < LM_ATTENTION_NORM) return !layer;
    lm_rows_of_product rows = lm_rows_in_role(c, layer, role);
    int64_t experts = rows.count ? lm_shape_of(c, layer, rows.product).experts : 0;
    return module->is_experts ? experts : !experts;
}

static lm_named_module name_module(lm_work *work, const lm_naming *naming, const lm_module *module,
                                   int64_t layer, int64_t expert) {
    const char *name = module->name;
    if (module->is_experts) name = lm_format(work, "%s.%d.%s", naming->experts, (int)expert, name);
    if (*module->parts >= LM_ATTENTION_NORM)
        name = lm_format(work, "%s.%d.%s", naming->blocks, (int)layer, name);
    bool is_head = *module->parts == LM_HEAD_ROWS;
    return (lm_named_module){
        lm_format(work, "%s%s", is_head ? naming->head_prefix : naming->prefix, name),
        lm_format(work, "%s%s", is_head ? "" : naming->other_prefix, name), module, layer, expert};
}

lm_named_modules lm_name_modules(lm_work *work, const lm_family *family, const lm_config *c) {
    const lm_naming *naming = family->naming;
    lm_named_modules all = {0};
    int64_t capacity = 0;
    for (int64_t layer = 0; layer < c->layers && !work->status; layer++)
        for (int list = 0; list < LM_COUNT(naming->modules) && naming->modules[list]; list++)
            for (const lm_module *module = naming->modules[list]; module->name; module++)
                for (int64_t copy = 0; copy < count_copies(c, layer, module); copy++) {
                    if (all.count == capacity)
                        all.list = lm_grow(work, all.list, &capacity, sizeof *all.list);
                    all.list[all.count++] = name_module(work, naming, module, layer, copy);
                }
    return all;
}

static const lm_norm *norm_in_role(const lm_model *model, int64_t layer, lm_role role) {
    const lm_block *block = &model->blocks[layer];
    switch (role) {
    case LM_FINAL_NORM: return &model->norm;
    case LM_ATTENTION_NORM: return &block->attention_norm;
    case LM_QUERY_NORM: return &block->attention.q_norm;
    case LM_KEY_NORM: return &block->attention.k_norm;
    case LM_ATTENTION_POST_NORM: return &block->attention.post_norm;
    case LM_MLP_NORM: return &block->mlp_norm;
    case LM_MLP_POST_NORM: return &block->mlp.post_norm;
    default: return NULL;
    }
}

typedef struct listing {
    lm_work *work;
    const lm_model *model;
    const tern_tensor *stand_ins;
    lm_named_tensors tensors;
} listing;

static tern_tensor chosen_tensor(const listing *l, lm_parameter parameter) {
    return l->stand_ins && parameter.value.dtype ? l->stand_ins[parameter.index] : parameter.value;
}

/* It has no dtype if the model lacks it. */
static tern_tensor view_of(const listing *l, const lm_named_module *m, lm_role role, bool is_bias) {
    const lm_model *model = l->model;
    const lm_norm *norm = norm_in_role(model, m->layer, role);
    if (norm) return chosen_tensor(l, is_bias ? norm->bias : norm->weight);
    if (role == LM_TOKENS && !is_bias) return chosen_tensor(l, model->tokens);
    if (role == LM_POSITIONS && !is_bias) return chosen_tensor(l, model->positions);

    lm_rows_of_product rows = lm_rows_in_role(&model->config, m->layer, role);
    const lm_linear *linear = lm_linear_of(model, m->layer, rows.product);
    tern_tensor view = chosen_tensor(l, is_bias ? linear->bias : linear->weight);
    if (!rows.count || !view.dtype || (linear->packed.size && !is_bias)) return (tern_tensor){0};
    if (m->module->is_experts) view = lm_selected(l->work, view, 0, m->expert);
    view = lm_sliced(l->work, view, 0, rows.first, rows.first + rows.count);
    return m->module->is_transposed && !is_bias ? lm_transposed(l->work, view, 0, 1) : view;
}

static void add_tensor(listing *l, const lm_named_module *m, bool is_bias) {
    lm_named_tensor tensor = {0};
    for (int i = 0; i < LM_COUNT(m->module->parts) && m->module->parts[i]; i++) {
        tern_tensor part = view_of(l, m, m->module->parts[i], is_bias);
        if (!part.dtype) return;
        tensor.parts[tensor.part_count++] = part;
        tensor.rank = part.rank, tensor.shape[0] += part.shape[0], tensor.shape[1] = part.shape[1];
    }
    const char *suffix = is_bias ? "bias" : "weight";
    tensor.name = lm_format(l->work, "%s.%s", m->name, suffix);
    tensor.other_name = lm_format(l->work, "%s.%s", m->other_name, suffix);
    l->tensors.list[l->tensors.count++] = tensor;
}

lm_named_tensors lm_name_tensors(lm_work *work, const lm_family *family, const lm_model *model,
                                 const tern_tensor *stand_ins) {
    lm_named_modules modules = lm_name_modules(work, family, &model->config);
    listing l = {work, model, stand_ins, {0}};
    l.tensors.list = lm_allocate(work, 2 * modules.count, sizeof *l.tensors.list);
    for (int64_t i = 0; i < modules.count; i++)
        add_tensor(&l, &modules.list[i], false), add_tensor(&l, &modules.list[i], true);
    return work->status ? (lm_named_tensors){0} : l.tensors;
}

bool lm_is_skipped(const lm_family *family, const char *name) {
    const lm_naming *naming = family->naming;
    for (int i = 0; i < LM_COUNT(naming->skipped) && naming->skipped[i]; i++)
        if (!fnmatch(naming->skipped[i], name, 0)) return true;
    return false;
}
