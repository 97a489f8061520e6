/* config.json, with transformers' defaults for what it leaves out. A null is refused unless
 * transformers takes it. */
#include "models/files/checkpoint.h"
#include "models/files/json.h"
#include "models/files/rope_config.h"

#include <inttypes.h>
#include <string.h>

/* Far above any real model's, and low enough that products of sizes cannot overflow. */
enum { MOST_SIZE = 1 << 24, MOST_HEADS = 1 << 14, MOST_LAYERS = 1 << 12 };
enum { WIDEST_HEAD = 256 }; /* tern_attention's */
enum { PHI3_PADDING_ID = 32000 };

/* A `kv_heads` of 0 means as many as there are heads. */
static const struct family {
    const char *model_type, *with_head, *without_head;
    int64_t vocabulary, width, hidden, kv_heads, max_positions, window;
    double epsilon;
} families[] = {
    [LM_GPT2] = {"gpt2", "GPT2LMHeadModel", "GPT2Model", .vocabulary = 50257, .width = 768,
                 .max_positions = 1024, .epsilon = 1e-5},
    [LM_LLAMA] = {"llama", "LlamaForCausalLM", "LlamaModel", .vocabulary = 32000, .width = 4096,
                  .hidden = 11008, .max_positions = 2048, .epsilon = 1e-6},
    [LM_QWEN2] = {"qwen2", "Qwen2ForCausalLM", "Qwen2Model", .vocabulary = 151936, .width = 4096,
                  .hidden = 22016, .kv_heads = 32, .max_positions = 32768, .window = 4096,
                  .epsilon = 1e-6},
    [LM_MISTRAL] = {"mistral", "MistralForCausalLM", "MistralModel", .vocabulary = 32000,
                    .width = 4096, .hidden = 14336, .kv_heads = 8, .max_positions = 131072,
                    .window = 4096, .epsilon = 1e-6},
    [LM_PHI3] = {"phi3", "Phi3ForCausalLM", "Phi3Model", .vocabulary = 32064, .width = 3072,
                 .hidden = 8192, .max_positions = 4096, .epsilon = 1e-5},
};

static lm_family read_family(const lm_json *file) {
    const char *type = lm_json_text(file, "model_type", "");
    for (int family = 0; family < LM_COUNT(families); family++)
        if (!strcmp(type, families[family].model_type)) return (lm_family)family;
    lm_json_refuse(file, "model_type",
                   "the architectures implemented are gpt2, llama, qwen2, mistral and phi3");
    return LM_GPT2;
}

/* A classifier, or a model with code of its own, can have a known model_type. Early Llama files
 * spell it LLaMA. */
static void check_architectures(const lm_json *file, const struct family *family) {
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

static void refuse_unimplemented(const lm_json *file) {
    static const char *const options[] = {"quantization_config",
                                          "compression_config",
                                          "add_cross_attention",
                                          "is_encoder_decoder",
                                          "pruned_heads",
                                          "attention_chunk_size",
                                          "per_layer_config",
                                          "attn_logit_softcapping",
                                          "final_logit_softcapping",
                                          "rope_interleaved",
                                          "dual_chunk_attention_config",
                                          "transformers_weights"};
    for (int i = 0; i < LM_COUNT(options); i++) {
        const json_t *value = lm_json_value(file, options[i]);
        bool is_off =
            !value || json_is_false(value) || (json_is_object(value) && !json_object_size(value));
        if (!is_off) lm_json_refuse(file, options[i], "that option is not implemented");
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

static tern_activation_kind read_activation(const lm_json *file, const char *key,
                                            const char *fallback) {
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
    const char *name = lm_json_text(file, key, fallback);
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

static void read_gpt2(const lm_json *file, lm_config *config, lm_checkpoint_info *info) {
    const struct family *defaults = &families[LM_GPT2];
    config->width = read_aliased_size(file, "n_embd", "hidden_size", defaults->width, MOST_SIZE);
    config->layers = read_aliased_size(file, "n_layer", "num_hidden_layers", 12, MOST_LAYERS);
    config->heads = read_aliased_size(file, "n_head", "num_attention_heads", 12, MOST_HEADS);
    config->kv_heads = config->heads;
    config->head = derive_head_size(file, config, "n_embd", "n_head");
    config->hidden =
        lm_json_integer(file, lm_json_nullable(file, "n_inner"), 4 * config->width, 1, MOST_SIZE);
    config->learned_positions = info->max_positions = read_aliased_size(
        file, "n_positions", "max_position_embeddings", defaults->max_positions, INT32_MAX);

    lm_json_flag(file, "add_cross_attention", false); /* for its null */
    config->has_layer_norm = true;
    config->epsilon = (float)lm_json_number(file, "layer_norm_epsilon", defaults->epsilon);
    config->activation = read_activation(file, "activation_function", "gelu_new");
    config->has_qkv_bias = config->has_out_bias = config->has_mlp_bias = true;
    if (!lm_json_flag(file, "scale_attn_weights", true)) config->scale = 1;
    config->divides_scale_by_layer = lm_json_flag(file, "scale_attn_by_inverse_layer_idx", false);

    config->embedding_dropout = read_dropout(file, "embd_pdrop", 0.1);
    config->attention_dropout = read_dropout(file, "attn_pdrop", 0.1);
    config->residual_dropout = read_dropout(file, "resid_pdrop", 0.1);
}

static bool is_layer_type(const json_t *types, int64_t layer, const char *type) {
    const char *name = json_string_value(json_array_get(types, layer));
    return name && !strcmp(name, type);
}

/* Gives the first layer with a window. */
static int64_t read_layer_types(const lm_json *file, int64_t layers) {
    const json_t *types = lm_json_value(file, "layer_types");
    int64_t layer = 0;
    while (is_layer_type(types, layer, "full_attention")) layer++;
    int64_t first_windowed = layer;
    while (is_layer_type(types, layer, "sliding_attention")) layer++;
    if ((int64_t)json_array_size(types) != layers)
        lm_json_refuse(file, "layer_types", "expected one for each of num_hidden_layers");
    else if (layer != layers)
        lm_json_refuse(file, "layer_types",
                       "only full_attention layers and then sliding_attention layers are "
                       "implemented");
    return first_windowed;
}

static void read_window(const lm_json *file, lm_config *config, const lm_checkpoint_info *info) {
    lm_family family = info->family;
    bool is_off = (family == LM_QWEN2 && !lm_json_flag(file, "use_sliding_window", false)) ||
                  lm_json_is_null(file, "sliding_window");
    int64_t window =
        is_off ? 0 : lm_json_integer(file, "sliding_window", families[family].window, 1, INT32_MAX);
    if (family == LM_LLAMA && window) {
        /* transformers' Llama ignores it in its masks, but not in its cache. */
        if (window < info->max_positions)
            lm_json_refuse(file, "sliding_window", "llama has no window, as mistral does");
        window = 0;
    }

    int64_t first =
        family == LM_QWEN2 ? lm_json_integer(file, "max_window_layers", 28, 0, INT32_MAX) : 0;
    if (lm_json_value(file, "layer_types")) {
        first = read_layer_types(file, config->layers);
        if (first < config->layers && !window)
            lm_json_refuse(file, "layer_types", "there is no sliding_window in use");
        if (first > 0 && window && family == LM_PHI3)
            lm_json_refuse(file, "layer_types", "phi3 has its sliding_window in every layer");
    }
    if (!window || first >= config->layers) return;
    config->window = window;
    config->first_windowed_layer = first;
}

static void read_heads(const lm_json *file, lm_config *config, lm_family family) {
    config->heads = lm_json_integer(file, "num_attention_heads", 32, 1, MOST_HEADS);
    const char *key = "num_key_value_heads";
    int64_t fallback = families[family].kv_heads ? families[family].kv_heads : config->heads;
    config->kv_heads = family != LM_MISTRAL && lm_json_is_null(file, key)
                           ? config->heads
                           : lm_json_integer(file, key, fallback, 1, MOST_HEADS);
    require_multiple(file, "num_attention_heads", config->heads, "num_key_value_heads",
                     config->kv_heads);
    if (family == LM_LLAMA || family == LM_MISTRAL) lm_json_nullable(file, "head_dim");
    config->head = lm_json_integer(file, "head_dim", 0, 1, WIDEST_HEAD);
    if (!config->head)
        config->head = derive_head_size(file, config, "hidden_size", "num_attention_heads");
}

/* It is nn.Embedding's padding_idx, so a negative one counts from the end. */
static void read_padding(const lm_json *file, lm_config *config, lm_family family) {
    const char *key = "pad_token_id";
    int64_t count = config->vocabulary;
    bool has_default = family == LM_PHI3 && PHI3_PADDING_ID < count && !lm_json_is_null(file, key);
    config->has_padding = has_default || lm_json_value(file, key);
    if (!config->has_padding) return;
    int64_t id = lm_json_integer(file, key, PHI3_PADDING_ID, -count, count - 1);
    config->padding_id = id < 0 ? id + count : id;
}

static void read_llama_family(const lm_json *file, lm_config *config, lm_checkpoint_info *info) {
    const struct family *defaults = &families[info->family];
    config->width = lm_json_integer(file, "hidden_size", defaults->width, 1, MOST_SIZE);
    config->layers = lm_json_integer(file, "num_hidden_layers", 32, 1, MOST_LAYERS);
    config->hidden = lm_json_integer(file, "intermediate_size", defaults->hidden, 1, MOST_SIZE);
    info->max_positions =
        lm_json_integer(file, "max_position_embeddings", defaults->max_positions, 1, INT32_MAX);
    read_heads(file, config, info->family);
    read_window(file, config, info);
    read_padding(file, config, info->family);
    config->rope = lm_read_rope_config(file, info, config->head);

    config->epsilon = (float)lm_json_number(file, "rms_norm_eps", defaults->epsilon);
    config->activation = read_activation(file, "hidden_act", "silu");
    config->is_gated = true;
    config->has_qkv_bias = info->family == LM_QWEN2;
    if (info->family == LM_LLAMA) {
        config->has_qkv_bias = config->has_out_bias = lm_json_flag(file, "attention_bias", false);
        config->has_mlp_bias = lm_json_flag(file, "mlp_bias", false);
        lm_json_nullable(file, "attention_dropout");
    }

    /* Phi-3 has an embd_pdrop too, which transformers doesn't apply. */
    config->attention_dropout = read_dropout(file, "attention_dropout", 0);
    if (info->family == LM_PHI3) config->residual_dropout = read_dropout(file, "resid_pdrop", 0);
}

static void read_model(const lm_json *file, lm_config *config, lm_checkpoint_info *info) {
    info->family = read_family(file);
    const struct family *defaults = &families[info->family];
    check_architectures(file, defaults);
    refuse_unimplemented(file);
    info->dtype = read_dtype(file);

    config->vocabulary = lm_json_integer(file, "vocab_size", defaults->vocabulary, 1, MOST_SIZE);
    config->ties_head = lm_json_flag(file, "tie_word_embeddings", info->family == LM_GPT2);
    if (info->family == LM_GPT2)
        read_gpt2(file, config, info);
    else
        read_llama_family(file, config, info);
}

void lm_read_config(lm_work *work, const char *folder, lm_config *config,
                    lm_checkpoint_info *info) {
    *config =
        (lm_config){.rope = TERN_ROPE_FREQUENCIES_ARGS_INIT, .scale = TERN_ATTENTION_DEFAULT_SCALE};
    *info = (lm_checkpoint_info){0};
    lm_json file = lm_read_json(work, lm_path_in(work, folder, "config.json"));
    if (!work->status) read_model(&file, config, info);
    json_decref(file.object);
}
