/* config.json, with transformers' defaults for what it leaves out. A null is refused unless
 * transformers takes it. */
#include "models/files/checkpoint.h"
#include "models/files/json.h"
#include "models/files/quantization_config.h"
#include "models/files/rope_config.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Far above any real model's, and low enough that products of sizes cannot overflow. */
enum { MOST_SIZE = 1 << 24, MOST_HEADS = 1 << 14, MOST_LAYERS = 1 << 12 };
enum { WIDEST_HEAD = 256 };                                 /* tern_attention's */
enum { MOST_EXPERTS = 8192, MOST_IN_ALL_LAYERS = 1 << 18 }; /* tern_route's, and ours */

static const lm_family *read_family(const lm_json *file) {
    const char *type = lm_json_text(file, "model_type", ""), *known = "";
    for (const lm_family *family = lm_families; family->model_type; family++) {
        if (!strcmp(type, family->model_type)) return family;
        known = lm_format(file->work, "%s%s%s", known,
                          !*known                ? ""
                          : family[1].model_type ? ", "
                                                 : " and ",
                          family->model_type);
    }
    lm_json_refuse(file, "model_type",
                   lm_format(file->work, "the architectures implemented are %s", known));
    return lm_families;
}

/* A classifier, or a model with code of its own, can have a known model_type. Early Llama files
 * spell it LLaMA. */
static void check_architectures(const lm_json *file, const lm_family *family) {
    const json_t *list = lm_json_value(file, "architectures");
    if (!list || (json_is_array(list) && !json_array_size(list))) return;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (name &&
            (!strcasecmp(name, family->with_head) || !strcasecmp(name, family->without_head)))
            return;
    }
    lm_json_refuse(
        file, "architectures",
        lm_format(file->work, "for this model_type only %s is implemented", family->with_head));
}

static void refuse_unimplemented(const lm_json *file, const lm_family *family) {
    static const char *const options[] = {
        "compression_config",     "add_cross_attention",         "is_encoder_decoder",
        "pruned_heads",           "attention_chunk_size",        "per_layer_config",
        "attn_logit_softcapping", "final_logit_softcapping",     "use_bidirectional_attention",
        "rope_interleaved",       "dual_chunk_attention_config", "transformers_weights"};
    for (int i = 0; i < LM_COUNT(options); i++) {
        const json_t *value = lm_json_value(file, options[i]);
        bool is_off =
            !value || json_is_false(value) || (json_is_object(value) && !json_object_size(value));
        if (!is_off && !lm_has_word(family->keys, options[i]))
            lm_json_refuse(file, options[i], "that option is not implemented");
    }
    if (!lm_json_flag(file, "is_causal", true))
        lm_json_refuse(file, "is_causal", "only causal models are implemented");
}

static tern_dtype read_dtype(const lm_json *file) {
    const char *key = lm_json_value(file, "dtype") ? "dtype" : "torch_dtype";
    const char *name = lm_json_text(file, lm_json_nullable(file, key), NULL);
    if (!name) return 0;
    if (!strcmp(name, "float32")) return TERN_F32;
    if (!strcmp(name, "float16")) return TERN_F16;
    if (!strcmp(name, "bfloat16")) return TERN_BF16;
    lm_json_refuse(file, key, "expected float32, float16 or bfloat16");
    return 0;
}

static tern_activation_kind read_activation(const lm_json *file, const lm_family *family) {
    static const struct {
        const char *name;
        tern_activation_kind kind;
    } activations[] = {{"silu", TERN_SILU},
                       {"swish", TERN_SILU},
                       {"gelu", TERN_GELU_ERF},
                       {"gelu_python", TERN_GELU_ERF},
                       {"gelu_new", TERN_GELU_TANH},
                       {"gelu_fast", TERN_GELU_TANH},
                       {"gelu_accurate", TERN_GELU_TANH},
                       {"gelu_python_tanh", TERN_GELU_TANH},
                       {"gelu_pytorch_tanh", TERN_GELU_TANH}};
    const char *key = family->activation_key, *name = lm_json_text(file, key, family->activation);
    for (int i = 0; i < LM_COUNT(activations); i++)
        if (!strcmp(name, activations[i].name)) return activations[i].kind;
    lm_json_refuse(file, key, "the activations implemented are silu, gelu and gelu_new");
    return TERN_IDENTITY;
}

static double read_dropout(const lm_json *file, const char *key, double fallback) {
    double probability = lm_json_number(file, key, fallback);
    if (probability > 1) lm_json_refuse(file, key, "expected a probability");
    return probability;
}

static void require_multiple(const lm_json *file, const char *key, int64_t value,
                             const char *divisor_key, int64_t divisor) {
    if (value % divisor)
        LM_REFUSE(file->work, "%s: %s (%" PRId64 ") is not a multiple of %s (%" PRId64 ")",
                  file->path, key, value, divisor_key, divisor);
}

/* For a model that shares its width out among its heads. */
static int64_t derive_head_size(const lm_json *file, const lm_config *config, const char *width_key,
                                const char *heads_key) {
    require_multiple(file, width_key, config->width, heads_key, config->heads);
    int64_t size = config->width / config->heads;
    if (size > WIDEST_HEAD)
        LM_REFUSE(file->work, "%s: %s / %s is %" PRId64 "; a head's size may be at most %d",
                  file->path, width_key, heads_key, size, WIDEST_HEAD);
    return size;
}

/* GPT-2's sizes may also go by the names that other models use, and those win. */
static int64_t read_aliased_size(const lm_json *file, const char *key, const char *alias,
                                 int64_t fallback, int64_t most) {
    return lm_json_integer(file, alias, lm_json_integer(file, key, fallback, 1, most), 1, most);
}

/* `c` has the defaults, here and below. */
static void read_gpt2(const lm_json *file, lm_config *c, lm_checkpoint_info *info) {
    c->width = read_aliased_size(file, "n_embd", "hidden_size", c->width, MOST_SIZE);
    c->layers = read_aliased_size(file, "n_layer", "num_hidden_layers", c->layers, MOST_LAYERS);
    c->heads = read_aliased_size(file, "n_head", "num_attention_heads", c->heads, MOST_HEADS);
    c->kv_heads = c->heads;
    c->head = derive_head_size(file, c, "n_embd", "n_head");
    c->hidden =
        lm_json_integer(file, lm_json_nullable(file, "n_inner"), 4 * c->width, 1, MOST_SIZE);
    c->learned_positions = info->max_positions = read_aliased_size(
        file, "n_positions", "max_position_embeddings", c->learned_positions, INT32_MAX);
    c->layer_configs = lm_allocate(file->work, c->layers, sizeof *c->layer_configs);

    lm_json_flag(file, "add_cross_attention", false); /* for its null */
    c->epsilon = (float)lm_json_number(file, "layer_norm_epsilon", c->epsilon);
    if (!lm_json_flag(file, "scale_attn_weights", true)) c->scale = 1;
    c->divides_scale_by_layer = lm_json_flag(file, "scale_attn_by_inverse_layer_idx", false);

    c->embedding_dropout = read_dropout(file, "embd_pdrop", 0.1);
    c->attention_dropout = read_dropout(file, "attn_pdrop", 0.1);
    c->residual_dropout = read_dropout(file, "resid_pdrop", 0.1);
}

/* A key that only some families read. For the others, these give the fallback. */
static bool own_flag(const lm_json *file, const lm_family *family, const char *key, bool fallback) {
    return lm_has_word(family->keys, key) ? lm_json_flag(file, key, fallback) : fallback;
}

static int64_t own_count(const lm_json *file, const lm_family *family, const char *key,
                         int64_t fallback, int64_t least) {
    return lm_has_word(family->keys, key) ? lm_json_integer(file, key, fallback, least, MOST_SIZE)
                                          : fallback;
}

static float read_softcap(const lm_json *file, const char *key, float fallback) {
    if (lm_json_is_null(file, key) || json_is_false(lm_json_value(file, key))) return 0;
    float cap = (float)lm_json_number(file, key, fallback);
    if (!isnormal(cap) && lm_json_value(file, key))
        lm_json_refuse(file, key, "expected a positive number");
    return cap;
}

static void read_layer_types(const lm_json *file, const lm_family *family, lm_config *c) {
    const char *key = "layer_types";
    const json_t *types = lm_json_value(file, key);
    if (!types) return;
    if ((int64_t)json_array_size(types) != c->layers)
        lm_json_refuse(file, key, "expected one for each of num_hidden_layers");
    for (int64_t i = 0; i < c->layers && !file->work->status; i++) {
        const char *type = json_string_value(json_array_get(types, i));
        bool is_windowed = type && !strcmp(type, "sliding_attention");
        if (!is_windowed && (!type || strcmp(type, "full_attention") != 0))
            lm_json_refuse(file, key, "only full_attention and sliding_attention are implemented");
        if (is_windowed && !c->window)
            lm_json_refuse(file, key, "there is no sliding_window in use");
        if (!is_windowed && c->window && !lm_has_word(family->keys, key))
            lm_json_refuse(file, key,
                           lm_format(file->work, "%s has its sliding_window in every layer",
                                     family->model_type));
        c->layer_configs[i].is_windowed = is_windowed;
    }
}

static void read_window(const lm_json *file, lm_config *c, const lm_checkpoint_info *info) {
    const lm_family *family = info->family;
    const char *key = "sliding_window", *switch_key = "use_sliding_window";
    bool is_off =
        (lm_has_word(family->keys, switch_key) && !lm_json_flag(file, switch_key, false)) ||
        (lm_json_is_null(file, key) && !family->window_period);
    c->window = is_off ? 0 : lm_json_integer(file, key, c->window, 1, INT32_MAX);
    if (family->ignores_window && c->window && c->window < info->max_positions)
        lm_json_refuse(
            file, key,
            lm_format(file->work, "%s has no window, as mistral does", family->model_type));
    if (family->ignores_window) c->window = 0;

    int64_t first = own_count(file, family, "max_window_layers", family->max_window_layers, 0);
    int64_t period =
        lm_json_value(file, "layer_types")
            ? 0
            : own_count(file, family, "sliding_window_pattern", family->window_period, 1);
    for (int64_t i = 0; i < c->layers; i++)
        c->layer_configs[i].is_windowed = c->window && i >= first && (!period || (i + 1) % period);
    read_layer_types(file, family, c);
}

static void read_heads(const lm_json *file, lm_config *c, const lm_family *family) {
    c->heads = lm_json_integer(file, "num_attention_heads", c->heads, 1, MOST_HEADS);
    const char *key = "num_key_value_heads";
    c->kv_heads =
        lm_has_word(family->nullable, key) && lm_json_is_null(file, key)
            ? c->heads
            : lm_json_integer(file, key, c->kv_heads ? c->kv_heads : c->heads, 1, MOST_HEADS);
    require_multiple(file, "num_attention_heads", c->heads, key, c->kv_heads);
    if (lm_has_word(family->nullable, "head_dim")) lm_json_nullable(file, "head_dim");
    c->head = lm_json_integer(file, "head_dim", c->head, 1, WIDEST_HEAD);
    if (!c->head) c->head = derive_head_size(file, c, "hidden_size", "num_attention_heads");
    int64_t scalar = own_count(file, family, "query_pre_attn_scalar", family->query_scalar, 1);
    if (scalar) c->scale = (float)(1 / sqrt((double)scalar));
}

/* It is nn.Embedding's padding_idx, so a negative one counts from the end. */
static void read_padding(const lm_json *file, lm_config *c) {
    const char *key = "pad_token_id";
    int64_t count = c->vocabulary;
    bool has_default = c->has_padding && c->padding_id < count && !lm_json_is_null(file, key);
    c->has_padding = has_default || lm_json_value(file, key);
    if (!c->has_padding) return;
    int64_t id = lm_json_integer(file, key, c->padding_id, -count, count - 1);
    c->padding_id = id < 0 ? id + count : id;
}

static void read_experts(const lm_json *file, lm_config *c, const lm_family *family) {
    c->experts = read_aliased_size(file, "num_local_experts", "num_experts", c->experts,
                                   lm_min(MOST_EXPERTS, MOST_IN_ALL_LAYERS / c->layers));
    c->experts_per_token =
        lm_json_integer(file, "num_experts_per_tok", c->experts_per_token, 1, c->experts);
    if (c->experts_per_token > c->experts)
        lm_json_refuse(file, "num_experts_per_tok", "its default is more than there are experts");
    c->expert_hidden = own_count(file, family, "moe_intermediate_size",
                                 c->expert_hidden ? c->expert_hidden : c->hidden, 1);
    c->renormalizes_experts = own_flag(file, family, "norm_topk_prob", c->renormalizes_experts);
    int64_t period = own_count(file, family, "decoder_sparse_step", 1, 1);
    for (int64_t i = 0; i < c->layers; i++) c->layer_configs[i].has_experts = (i + 1) % period == 0;

    const char *key = "mlp_only_layers";
    const json_t *dense = lm_has_word(family->keys, key) ? lm_json_value(file, key) : NULL, *item;
    bool is_sound = !dense || json_is_array(dense);
    size_t at;
    json_array_foreach(dense, at, item) {
        json_int_t layer = json_integer_value(item);
        is_sound &= json_is_integer(item);
        if (layer >= 0 && layer < c->layers) c->layer_configs[layer].has_experts = false;
    }
    if (!is_sound) lm_json_refuse(file, key, "expected a list of layers");
}

static void read_rotary_family(const lm_json *file, lm_config *c, lm_checkpoint_info *info) {
    const lm_family *family = info->family;
    c->width = lm_json_integer(file, "hidden_size", c->width, 1, MOST_SIZE);
    c->layers = lm_json_integer(file, "num_hidden_layers", c->layers, 1, MOST_LAYERS);
    c->hidden = lm_json_integer(file, "intermediate_size", c->hidden, 1, MOST_SIZE);
    c->layer_configs = lm_allocate(file->work, c->layers, sizeof *c->layer_configs);
    info->max_positions =
        lm_json_integer(file, "max_position_embeddings", family->max_positions, 1, INT32_MAX);
    read_heads(file, c, family);
    read_window(file, c, info);
    read_padding(file, c);
    if (c->experts) read_experts(file, c, family);
    lm_read_rope_config(file, info, c);

    c->epsilon = (float)lm_json_number(file, "rms_norm_eps", c->epsilon);
    c->has_out_bias = own_flag(file, family, "attention_bias", false);
    c->has_qkv_bias |= c->has_out_bias;
    c->has_mlp_bias = own_flag(file, family, "mlp_bias", false);
    c->logit_softcap = read_softcap(file, "final_logit_softcapping", c->logit_softcap);
    /* Gemma 3 takes this key too, and doesn't apply it. */
    if (c->attention_softcap)
        c->attention_softcap = read_softcap(file, "attn_logit_softcapping", c->attention_softcap);

    /* Phi-3 has an embd_pdrop too, which transformers doesn't apply. */
    const char *key = "attention_dropout";
    if (lm_has_word(family->nullable, key)) lm_json_nullable(file, key);
    c->attention_dropout = read_dropout(file, key, 0);
    if (lm_has_word(family->keys, "resid_pdrop"))
        c->residual_dropout = read_dropout(file, "resid_pdrop", 0);
}

static void read_model(const lm_json *outer, lm_config *c, lm_checkpoint_info *info) {
    const lm_family *family = info->family = read_family(outer);
    check_architectures(outer, family);
    info->dtype = read_dtype(outer);
    info->quantization = lm_read_quantization(outer);

    lm_json file = family->inner ? lm_json_object(outer, family->inner) : *outer;
    refuse_unimplemented(&file, family);
    *c = family->config, c->scale = TERN_ATTENTION_DEFAULT_SCALE;
    c->vocabulary = lm_json_integer(&file, "vocab_size", c->vocabulary, 1, MOST_SIZE);
    c->ties_head = lm_json_flag(outer, "tie_word_embeddings", c->ties_head);
    c->activation = read_activation(&file, family);
    (c->learned_positions ? read_gpt2 : read_rotary_family)(&file, c, info);
    /* With the rest of the model around it, transformers doesn't cap the logits. */
    if (family->inner) c->logit_softcap = 0;
}

void lm_read_config(lm_work *work, const char *folder, lm_config *config,
                    lm_checkpoint_info *info) {
    *config = (lm_config){0}, *info = (lm_checkpoint_info){.family = lm_families};
    lm_json file = lm_read_json(work, lm_path_in(work, folder, "config.json"));
    if (!work->status) read_model(&file, config, info);
    json_decref(file.object);
}
