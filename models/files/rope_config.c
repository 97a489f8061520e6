#include "models/files/rope_config.h"

#include <math.h>
#include <string.h>

static const char *const kinds[] = {[TERN_ROPE_DEFAULT] = "default",
                                    [TERN_ROPE_LINEAR] = "linear",
                                    [TERN_ROPE_DYNAMIC] = "dynamic",
                                    [TERN_ROPE_LLAMA3] = "llama3",
                                    [TERN_ROPE_YARN] = "yarn",
                                    [TERN_ROPE_LONGROPE] = "longrope",
                                    [TERN_ROPE_PROPORTIONAL] = "proportional"};

static tern_rope_scaling read_kind(const lm_json *inner, const lm_family *family) {
    const char *key = json_object_get(inner->object, "rope_type") ? "rope_type" : "type";
    const char *name = lm_json_text(inner, key, "default");
    if (family->calls_longrope_yarn && (!strcmp(name, "su") || !strcmp(name, "yarn")))
        return TERN_ROPE_LONGROPE;
    for (int kind = 0; kind < LM_COUNT(kinds); kind++)
        if (!strcmp(name, kinds[kind])) return (tern_rope_scaling)kind;
    lm_json_refuse(inner, key,
                   "the kinds of RoPE scaling are default, linear, dynamic, llama3, yarn, "
                   "longrope and proportional");
    return TERN_ROPE_DEFAULT;
}

static const double *read_factors(const lm_json *inner, const char *key, int64_t count) {
    const json_t *list = lm_json_value(inner, key);
    double *factors = lm_allocate(inner->work, count, sizeof *factors);
    bool is_valid = (int64_t)json_array_size(list) == count;
    for (int64_t i = 0; i < count; i++) {
        factors[i] = json_number_value(json_array_get(list, i));
        is_valid = is_valid && factors[i] > 0;
    }
    if (!is_valid)
        lm_json_refuse(inner, key,
                       lm_format(inner->work,
                                 "expected %d positive numbers, one for each rotated pair",
                                 (int)count));
    return factors;
}

static void read_scaling(const lm_json *inner, tern_rope_frequencies_args *rope) {
    tern_rope_scaling kind = rope->scaling;
#define READ_NUMBER(field, may_be_null)               \
    if (may_be_null) lm_json_nullable(inner, #field); \
    rope->field = lm_json_number(inner, #field, rope->field)
    READ_NUMBER(factor,
                kind == TERN_ROPE_DEFAULT || kind == TERN_ROPE_YARN || kind == TERN_ROPE_LONGROPE);
    READ_NUMBER(attention_factor, true);
    READ_NUMBER(low_freq_factor, kind != TERN_ROPE_LLAMA3);
    READ_NUMBER(high_freq_factor, kind != TERN_ROPE_LLAMA3);
    READ_NUMBER(beta_fast, true);
    READ_NUMBER(beta_slow, true);
    READ_NUMBER(mscale, true);
    READ_NUMBER(mscale_all_dim, true);
#undef READ_NUMBER
    rope->truncate = !lm_json_is_null(inner, "truncate") && lm_json_flag(inner, "truncate", true);
    if (rope->scaling != TERN_ROPE_LONGROPE || inner->work->status) return;
    rope->factor_count = (int64_t)((double)rope->head_dim * rope->partial_rotary_factor) / 2;
    rope->short_factor = read_factors(inner, "short_factor", rope->factor_count);
    rope->long_factor = read_factors(inner, "long_factor", rope->factor_count);
}

static const lm_json *holder_of(const char *key, const lm_json *first, const lm_json *second) {
    return json_object_get(first->object, key) ? first : second;
}

static double read_partial_factor(const lm_json *file, const lm_json *inner,
                                  const lm_family *family, tern_rope_scaling kind) {
    const char *key = "partial_rotary_factor";
    if (!family->rotates_parts) lm_json_nullable(file, key);
    if (!family->rotates_parts && kind == TERN_ROPE_DEFAULT) lm_json_nullable(inner, key);
    const lm_json *holder = holder_of(key, inner, file);
    double factor = lm_json_number(holder, key, 1);
    if (factor > 1) lm_json_refuse(holder, key, "expected 0 to 1");
    if (factor < 1 && !family->rotates_parts && kind != TERN_ROPE_PROPORTIONAL)
        lm_json_refuse(holder, key, "this architecture rotates whole heads");
    return factor;
}

/* The outer one wins, even where it is only Phi-3's default. */
static int64_t read_original_length(const lm_json *file, const lm_json *inner,
                                    const lm_checkpoint_info *info, tern_rope_scaling kind) {
    const char *key = "original_max_position_embeddings";
    int64_t fallback = info->family->original_max_positions;
    if (fallback) return lm_json_integer(file, key, fallback, 1, INT32_MAX);
    if (kind != TERN_ROPE_LLAMA3 && kind != TERN_ROPE_YARN && kind != TERN_ROPE_LONGROPE)
        return info->max_positions;
    return lm_json_integer(holder_of(key, file, inner), key, info->max_positions, 1, INT32_MAX);
}

/* Such settings would otherwise pass for the defaults. */
static void refuse_settings_by_layer(const lm_json *inner) {
    const char *key;
    const json_t *value;
    json_object_foreach(inner->object, key, value) {
        if (json_is_object(value))
            lm_json_refuse(inner, key, "this architecture has no RoPE settings by type of layer");
    }
}

/* The library knows what each kind needs. Asking now names the file, before weights are read. */
static void check_with_library(const lm_json *file, tern_rope_frequencies_args rope,
                               int64_t length) {
    if (file->work->status) return;
    float scale, *frequencies = lm_allocate(file->work, rope.head_dim, sizeof *frequencies);
    int64_t rotated;
    rope.length = length;
    const char *reason = NULL;
    if (tern_rope_frequencies(&rope, frequencies, &rotated, &scale))
        reason = tern_last_error();
    else if (!isfinite(scale))
        reason = "the attention factor overflows f32";
    for (int64_t pair = 0; !reason && pair < rotated / 2; pair++)
        if (!isfinite(frequencies[pair])) reason = "a frequency overflows f32";
    if (reason)
        LM_REFUSE(file->work, "%s: RoPE of kind %s: %s", file->path, kinds[rope.scaling], reason);
}

/* `theta_key` is the outer name of the inner rope_theta. */
static tern_rope_frequencies_args read_rope(const lm_json *file, const lm_json *inner,
                                            const lm_checkpoint_info *info, int64_t head,
                                            const char *theta_key, double theta) {
    refuse_settings_by_layer(inner);
    tern_rope_frequencies_args rope = TERN_ROPE_FREQUENCIES_ARGS_INIT;
    rope.scaling = read_kind(inner, info->family);
    rope.head_dim = head;
    rope.theta = json_object_get(inner->object, "rope_theta")
                     ? lm_json_number(inner, "rope_theta", theta)
                     : lm_json_number(file, theta_key, theta);
    rope.partial_rotary_factor = read_partial_factor(file, inner, info->family, rope.scaling);
    rope.max_position_embeddings = info->max_positions;
    rope.original_max_position_embeddings = read_original_length(file, inner, info, rope.scaling);
    read_scaling(inner, &rope);
    check_with_library(file, rope, 1);
    check_with_library(file, rope, INT64_MAX);
    return rope;
}

/* The old rope_scaling is laid over the settings of the layers that have no window. */
static void read_by_layer_type(const lm_json *file, const lm_checkpoint_info *info, lm_config *c) {
    const lm_family *family = info->family;
    lm_json both = lm_json_object(file, "rope_parameters"),
            full = {file->work, file->path, json_object()};
    lm_json windowed = lm_json_object(&both, "sliding_attention");
    json_object_update(full.object, lm_json_object(&both, "full_attention").object);
    json_object_update(full.object, lm_json_object(file, "rope_scaling").object);
    c->rope = read_rope(file, &full, info, c->head, "rope_theta", family->theta);
    c->window_rope =
        read_rope(file, &windowed, info, c->head, "rope_local_base_freq", family->window_theta);
    json_decref(full.object);
    if (c->window_rope.scaling == TERN_ROPE_DYNAMIC || c->window_rope.scaling == TERN_ROPE_LONGROPE)
        lm_json_refuse(&both, "sliding_attention", "that kind is not implemented for windows");
}

void lm_read_rope_config(const lm_json *file, const lm_checkpoint_info *info, lm_config *c) {
    if (info->family->window_theta) {
        read_by_layer_type(file, info, c);
        return;
    }
    lm_json inner = lm_json_object(file, "rope_scaling");
    if (!json_object_size(inner.object)) inner = lm_json_object(file, "rope_parameters");
    c->rope = read_rope(file, &inner, info, c->head, "rope_theta", info->family->theta);
}
