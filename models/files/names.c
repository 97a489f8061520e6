#include "models/files/names.h"

#include "models/files/io.h"

#include <fnmatch.h>
#include <string.h>

typedef enum role {
    NO_PART,
    TOKENS,
    POSITIONS,
    FINAL_NORM,
    /* The rest are in each block. */
    ATTENTION_NORM,
    QKV,
    QUERY,
    KEY,
    VALUE,
    ATTENTION_OUT,
    MLP_NORM,
    GATE,
    UP,
    DOWN
} role;

/* A module has a `.weight`, and a `.bias` if the model has one there. */
typedef struct module {
    const char *name;
    role parts[2];
    bool is_transposed; /* its weight is [inputs, outputs] */
} module;

typedef struct naming {
    const char *prefix, *blocks;
    module modules[12];
    const char *buffers[2]; /* patterns */
} naming;

static const naming gpt2 = {
    .prefix = "transformer.",
    .blocks = "h",
    .modules = {{"wte", .parts = {TOKENS}},
                {"wpe", .parts = {POSITIONS}},
                {"ln_f", .parts = {FINAL_NORM}},
                {"ln_1", .parts = {ATTENTION_NORM}},
                {"attn.c_attn", .parts = {QKV}, .is_transposed = true},
                {"attn.c_proj", .parts = {ATTENTION_OUT}, .is_transposed = true},
                {"ln_2", .parts = {MLP_NORM}},
                {"mlp.c_fc", .parts = {UP}, .is_transposed = true},
                {"mlp.c_proj", .parts = {DOWN}, .is_transposed = true}},
    .buffers = {"*.attn.bias", "*.attn.masked_bias"},
};

static const naming llama = {
    .prefix = "model.",
    .blocks = "layers",
    .modules = {{"embed_tokens", .parts = {TOKENS}},
                {"norm", .parts = {FINAL_NORM}},
                {"input_layernorm", .parts = {ATTENTION_NORM}},
                {"self_attn.q_proj", .parts = {QUERY}},
                {"self_attn.k_proj", .parts = {KEY}},
                {"self_attn.v_proj", .parts = {VALUE}},
                {"self_attn.o_proj", .parts = {ATTENTION_OUT}},
                {"post_attention_layernorm", .parts = {MLP_NORM}},
                {"mlp.gate_proj", .parts = {GATE}},
                {"mlp.up_proj", .parts = {UP}},
                {"mlp.down_proj", .parts = {DOWN}}},
    .buffers = {"*rotary_emb.inv_freq"},
};

static const naming phi3 = {
    .prefix = "model.",
    .blocks = "layers",
    .modules = {{"embed_tokens", .parts = {TOKENS}},
                {"norm", .parts = {FINAL_NORM}},
                {"input_layernorm", .parts = {ATTENTION_NORM}},
                {"self_attn.qkv_proj", .parts = {QKV}},
                {"self_attn.o_proj", .parts = {ATTENTION_OUT}},
                {"post_attention_layernorm", .parts = {MLP_NORM}},
                {"mlp.gate_up_proj", .parts = {GATE, UP}},
                {"mlp.down_proj", .parts = {DOWN}}},
    .buffers = {"*rotary_emb.inv_freq"},
};

static const naming *const namings[] = {[LM_GPT2] = &gpt2,
                                        [LM_LLAMA] = &llama,
                                        [LM_QWEN2] = &llama,
                                        [LM_MISTRAL] = &llama,
                                        [LM_PHI3] = &phi3};

typedef struct listing {
    lm_work *work;
    const lm_model *model;
    const naming *naming;
    const tern_tensor *stand_ins;
    lm_named_tensors tensors;
} listing;

static lm_linear norm_parameters(const lm_norm *norm) {
    return (lm_linear){norm->weight, norm->bias};
}

static lm_linear parameters_of(const lm_model *model, int64_t layer, role role) {
    const lm_block *block = &model->blocks[layer];
    switch (role) {
    case TOKENS: return (lm_linear){.weight = model->tokens};
    case POSITIONS: return (lm_linear){.weight = model->positions};
    case FINAL_NORM: return norm_parameters(&model->norm);
    case ATTENTION_NORM: return norm_parameters(&block->attention_norm);
    case QKV:
    case QUERY:
    case KEY:
    case VALUE: return block->attention.qkv;
    case ATTENTION_OUT: return block->attention.out;
    case MLP_NORM: return norm_parameters(&block->mlp_norm);
    case GATE: return block->mlp.gate;
    case UP: return block->mlp.up;
    case DOWN: return block->mlp.down;
    default: return (lm_linear){0};
    }
}

static tern_tensor chosen_tensor(const listing *l, lm_parameter parameter) {
    return l->stand_ins && parameter.value.dtype ? l->stand_ins[parameter.index] : parameter.value;
}

/* It has no dtype if the model lacks it. */
static tern_tensor view_of(const listing *l, int64_t layer, role role, bool is_bias) {
    lm_linear parameters = parameters_of(l->model, layer, role);
    tern_tensor whole = chosen_tensor(l, is_bias ? parameters.bias : parameters.weight);
    if (!whole.dtype) return whole;
    const lm_config *config = &l->model->config;
    int64_t queries = config->heads * config->head, keys = config->kv_heads * config->head;
    switch (role) {
    case QUERY: return lm_sliced(l->work, whole, 0, 0, queries);
    case KEY: return lm_sliced(l->work, whole, 0, queries, queries + keys);
    case VALUE: return lm_sliced(l->work, whole, 0, queries + keys, queries + 2 * keys);
    default: return whole;
    }
}

static void add_part(lm_named_tensor *tensor, tern_tensor part) {
    tensor->parts[tensor->part_count++] = part;
    tensor->rank = part.rank;
    tensor->shape[0] += part.shape[0];
    tensor->shape[1] = part.shape[1];
}

static void add_tensor(listing *l, const module *module, int64_t layer, bool is_bias) {
    lm_named_tensor tensor = {0};
    for (int i = 0; i < LM_COUNT(module->parts) && module->parts[i]; i++) {
        tern_tensor part = view_of(l, layer, module->parts[i], is_bias);
        if (!part.dtype) return;
        bool transposes = module->is_transposed && !is_bias;
        add_part(&tensor, transposes ? lm_transposed(l->work, part, 0, 1) : part);
    }
    const char *prefix = l->naming->prefix, *suffix = is_bias ? "bias" : "weight";
    tensor.name = module->parts[0] < ATTENTION_NORM
                      ? lm_format(l->work, "%s%s.%s", prefix, module->name, suffix)
                      : lm_format(l->work, "%s%s.%d.%s.%s", prefix, l->naming->blocks, (int)layer,
                                  module->name, suffix);
    tensor.bare_name = tensor.name + strlen(prefix);
    l->tensors.list[l->tensors.count++] = tensor;
}

lm_named_tensors lm_name_tensors(lm_work *work, lm_family family, const lm_model *model,
                                 const tern_tensor *stand_ins) {
    if (work->status) return (lm_named_tensors){0};
    listing l = {work, model, namings[family], stand_ins, {0}};
    int64_t layers = model->config.layers, most = 2 * LM_COUNT(l.naming->modules) * layers + 1;
    l.tensors.list = lm_allocate(work, most, sizeof *l.tensors.list);
    for (int64_t layer = 0; layer < layers; layer++) {
        for (const module *module = l.naming->modules; module->name; module++) {
            if (layer > 0 && module->parts[0] < ATTENTION_NORM) continue;
            add_tensor(&l, module, layer, false);
            add_tensor(&l, module, layer, true);
        }
    }
    if (!model->config.ties_head) {
        lm_named_tensor *head = &l.tensors.list[l.tensors.count++];
        head->name = head->bare_name = LM_HEAD_NAME;
        add_part(head, chosen_tensor(&l, model->head.weight));
    }
    return work->status ? (lm_named_tensors){0} : l.tensors;
}

bool lm_is_buffer_name(lm_family family, const char *name) {
    const naming *naming = namings[family];
    for (int i = 0; i < LM_COUNT(naming->buffers) && naming->buffers[i]; i++)
        if (!fnmatch(naming->buffers[i], name, 0)) return true;
    return false;
}
