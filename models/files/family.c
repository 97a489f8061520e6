#include "models/files/family.h"

#include <string.h>

bool lm_has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; at && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' ')) return true;
    return false;
}

static const lm_module gpt2_modules[] = {
    {"wte", .parts = {LM_TOKENS}},
    {"wpe", .parts = {LM_POSITIONS}},
    {"ln_f", .parts = {LM_FINAL_NORM}},
    {"lm_head", .parts = {LM_HEAD_ROWS}},
    {"ln_1", .parts = {LM_ATTENTION_NORM}},
    {"attn.c_attn", .parts = {LM_QKV_ROWS}, .is_transposed = true},
    {"attn.c_proj", .parts = {LM_OUT_ROWS}, .is_transposed = true},
    {"ln_2", .parts = {LM_MLP_NORM}},
    {"mlp.c_fc", .parts = {LM_UP_ROWS}, .is_transposed = true},
    {"mlp.c_proj", .parts = {LM_DOWN_ROWS}, .is_transposed = true},
    {0}};

static const lm_module phi3_modules[] = {{"embed_tokens", .parts = {LM_TOKENS}},
                                         {"norm", .parts = {LM_FINAL_NORM}},
                                         {"lm_head", .parts = {LM_HEAD_ROWS}},
                                         {"input_layernorm", .parts = {LM_ATTENTION_NORM}},
                                         {"self_attn.qkv_proj", .parts = {LM_QKV_ROWS}},
                                         {"self_attn.o_proj", .parts = {LM_OUT_ROWS}},
                                         {"post_attention_layernorm", .parts = {LM_MLP_NORM}},
                                         {"mlp.gate_up_proj", .parts = {LM_GATE_ROWS, LM_UP_ROWS}},
                                         {"mlp.down_proj", .parts = {LM_DOWN_ROWS}},
                                         {0}};

static const lm_module common_modules[] = {{"embed_tokens", .parts = {LM_TOKENS}},
                                           {"norm", .parts = {LM_FINAL_NORM}},
                                           {"lm_head", .parts = {LM_HEAD_ROWS}},
                                           {"input_layernorm", .parts = {LM_ATTENTION_NORM}},
                                           {"self_attn.q_proj", .parts = {LM_QUERY_ROWS}},
                                           {"self_attn.k_proj", .parts = {LM_KEY_ROWS}},
                                           {"self_attn.v_proj", .parts = {LM_VALUE_ROWS}},
                                           {"self_attn.q_norm", .parts = {LM_QUERY_NORM}},
                                           {"self_attn.k_norm", .parts = {LM_KEY_NORM}},
                                           {"self_attn.o_proj", .parts = {LM_OUT_ROWS}},
                                           {"mlp.gate_proj", .parts = {LM_GATE_ROWS}},
                                           {"mlp.up_proj", .parts = {LM_UP_ROWS}},
                                           {"mlp.down_proj", .parts = {LM_DOWN_ROWS}},
                                           {0}};

static const lm_module llama_modules[] = {
    {"post_attention_layernorm", .parts = {LM_MLP_NORM}},
    {"mlp.gate", .parts = {LM_ROUTER_ROWS}},
    {"gate_proj", .parts = {LM_GATE_ROWS}, .is_experts = true},
    {"up_proj", .parts = {LM_UP_ROWS}, .is_experts = true},
    {"down_proj", .parts = {LM_DOWN_ROWS}, .is_experts = true},
    {0}};

static const lm_module mixtral_modules[] = {{"post_attention_layernorm", .parts = {LM_MLP_NORM}},
                                            {"block_sparse_moe.gate", .parts = {LM_ROUTER_ROWS}},
                                            {"w1", .parts = {LM_GATE_ROWS}, .is_experts = true},
                                            {"w3", .parts = {LM_UP_ROWS}, .is_experts = true},
                                            {"w2", .parts = {LM_DOWN_ROWS}, .is_experts = true},
                                            {0}};

static const lm_module gemma_modules[] = {
    {"post_attention_layernorm", .parts = {LM_ATTENTION_POST_NORM}},
    {"pre_feedforward_layernorm", .parts = {LM_MLP_NORM}},
    {"post_feedforward_layernorm", .parts = {LM_MLP_POST_NORM}},
    {0}};

/* clang-format off */
/* Older versions of transformers saved these constants with the weights. */
#define FREQUENCIES "*rotary_emb.inv_freq"
#define UNDER_MODEL "model.", "", "", "layers"

static const lm_naming
    gpt2 = {"transformer.", "", "", "h", NULL, {gpt2_modules}, {"*.attn.bias", "*.attn.masked_bias"}},
    phi3 = {UNDER_MODEL, NULL, {phi3_modules}, {FREQUENCIES}},
    llama = {UNDER_MODEL, "mlp.experts", {common_modules, llama_modules}, {FREQUENCIES}},
    mixtral = {UNDER_MODEL, "block_sparse_moe.experts", {common_modules, mixtral_modules}, {FREQUENCIES}},
    gemma = {UNDER_MODEL, NULL, {common_modules, gemma_modules}, {FREQUENCIES}},
    gemma_with_vision = {"language_model.model.", "model.language_model.", "language_model.", "layers", NULL,
                         {common_modules, gemma_modules}, {FREQUENCIES, "*vision_tower.*", "*multi_modal_projector.*"}};

#define SILU .activation_key = "hidden_act", .activation = "silu"
#define SIZES(its_vocabulary, its_width, its_hidden, its_layers, its_heads, its_kv_heads) \
    .vocabulary = (its_vocabulary), .width = (its_width), .hidden = (its_hidden), \
    .layers = (its_layers), .heads = (its_heads), .kv_heads = (its_kv_heads)

#define GEMMA_KEYS "attention_bias query_pre_attn_scalar final_logit_softcapping attn_logit_softcapping layer_types"
#define GEMMA \
    .nullable = "attention_dropout", .activation_key = "hidden_activation", \
    .activation = "gelu_pytorch_tanh", .query_scalar = 256
#define GEMMA_CONFIG(its_vocabulary) \
    SIZES(its_vocabulary, 2304, 9216, 26, 8, 4), .head = 256, .epsilon = 1e-6f, .window = 4096, \
    .is_gated = true, .ties_head = true, .has_padding = true, .offsets_norms = true, \
    .has_post_norms = true, .scales_embedding = true
#define GEMMA3 \
    GEMMA, .keys = GEMMA_KEYS " sliding_window_pattern", .config = {GEMMA_CONFIG(262208), .has_qk_norms = true}, \
    .max_positions = 131072, .theta = 1e6, .window_theta = 1e4, .window_period = 6

const lm_family lm_families[] = {
    {"gpt2", "GPT2LMHeadModel", "GPT2Model", &gpt2,
     .activation_key = "activation_function", .activation = "gelu_new",
     .config = {SIZES(50257, 768, 0, 12, 12, 0), .learned_positions = 1024, .epsilon = 1e-5f, .has_layer_norm = true,
                .has_qkv_bias = true, .has_out_bias = true, .has_mlp_bias = true, .ties_head = true}},

    {"llama", "LlamaForCausalLM", "LlamaModel", &llama, SILU,
     .keys = "attention_bias mlp_bias layer_types", .nullable = "num_key_value_heads head_dim attention_dropout",
     .config = {SIZES(32000, 4096, 11008, 32, 32, 0), .epsilon = 1e-6f, .is_gated = true},
     .max_positions = 2048, .theta = 1e4, .ignores_window = true},

    {"mistral", "MistralForCausalLM", "MistralModel", &llama, SILU,
     .keys = "layer_types", .nullable = "head_dim",
     .config = {SIZES(32000, 4096, 14336, 32, 32, 8), .epsilon = 1e-6f, .is_gated = true, .window = 4096},
     .max_positions = 131072, .theta = 1e4},

    {"mixtral", "MixtralForCausalLM", "MixtralModel", &mixtral, SILU,
     .nullable = "head_dim",
     .config = {SIZES(32000, 4096, 14336, 32, 32, 8), .epsilon = 1e-5f, .is_gated = true,
                .experts = 8, .experts_per_token = 2, .renormalizes_experts = true},
     .max_positions = 131072, .theta = 1e6},

    {"phi3", "Phi3ForCausalLM", "Phi3Model", &phi3, SILU,
     .keys = "resid_pdrop", .nullable = "num_key_value_heads",
     .config = {SIZES(32064, 3072, 8192, 32, 32, 0), .epsilon = 1e-5f, .is_gated = true,
                .has_padding = true, .padding_id = 32000, .recomputes_keys = true},
     .max_positions = 4096, .original_max_positions = 4096, .theta = 1e4,
     .calls_longrope_yarn = true, .rotates_parts = true},

    {"qwen2", "Qwen2ForCausalLM", "Qwen2Model", &llama, SILU,
     .keys = "use_sliding_window max_window_layers layer_types", .nullable = "num_key_value_heads",
     .config = {SIZES(151936, 4096, 22016, 32, 32, 32), .epsilon = 1e-6f, .is_gated = true, .window = 4096,
                .has_qkv_bias = true},
     .max_positions = 32768, .theta = 1e4, .max_window_layers = 28},

    {"qwen3", "Qwen3ForCausalLM", "Qwen3Model", &llama, SILU,
     .keys = "attention_bias use_sliding_window max_window_layers layer_types", .nullable = "num_key_value_heads",
     .config = {SIZES(151936, 4096, 22016, 32, 32, 32), .head = 128, .epsilon = 1e-6f, .is_gated = true,
                .window = 4096, .has_qk_norms = true},
     .max_positions = 32768, .theta = 1e4, .max_window_layers = 28},

    {"qwen3_moe", "Qwen3MoeForCausalLM", "Qwen3MoeModel", &llama, SILU,
     .keys = "attention_bias use_sliding_window moe_intermediate_size norm_topk_prob decoder_sparse_step mlp_only_layers",
     .config = {SIZES(151936, 2048, 6144, 24, 32, 4), .epsilon = 1e-6f, .is_gated = true, .window = 4096,
                .has_qk_norms = true, .experts = 128, .experts_per_token = 8, .expert_hidden = 768},
     .max_positions = 32768, .theta = 1e4},

    {"gemma2", "Gemma2ForCausalLM", "Gemma2Model", &gemma, GEMMA, .keys = GEMMA_KEYS,
     .config = {GEMMA_CONFIG(256000), .attention_softcap = 50, .logit_softcap = 30},
     .max_positions = 8192, .theta = 1e4, .window_period = 2},

    {"gemma3_text", "Gemma3ForCausalLM", "Gemma3TextModel", &gemma, GEMMA3},
    {"gemma3", "Gemma3ForConditionalGeneration", "Gemma3Model", &gemma_with_vision, .inner = "text_config", GEMMA3},
    {0}};
/* clang-format on */
