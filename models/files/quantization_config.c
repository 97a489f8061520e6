#include "models/files/quantization_config.h"

#include <string.h>

enum { MOST_BLOCK = 1 << 24 };

/* `choices` are separated by blanks, and the first is the default. */
static const char *read_choice(const lm_json *object, const char *key, const char *choices) {
    lm_work *work = object->work;
    char *choice = lm_format(work, "%s", lm_json_text(object, lm_json_nullable(object, key), ""));
    for (char *c = choice; *c; c++)
        if (*c >= 'A' && *c <= 'Z') *c += 'a' - 'A';
    if (!*choice) return lm_format(work, "%.*s", (int)strcspn(choices, " "), choices);
    if (!lm_has_word(choices, choice))
        lm_json_refuse(object, key, lm_format(work, "only these are implemented: %s", choices));
    return choice;
}

static tern_weight_kind read_bits(const lm_json *object, const char *key, bool may_be_4,
                                  bool may_be_8) {
    int64_t bits = lm_json_integer(object, key, may_be_4 ? 4 : 8, 1, 64);
    if (!(bits == 4 && may_be_4) && !(bits == 8 && may_be_8))
        lm_json_refuse(object, key,
                       lm_format(object->work, "only %s bits are implemented",
                                 !may_be_8  ? "4"
                                 : may_be_4 ? "4 and 8"
                                            : "8"));
    return bits == 4 ? TERN_INT4_WEIGHT : TERN_INT8_WEIGHT;
}

static void add_block(const lm_json *object, const char *key, lm_quantization *q, int64_t outputs,
                      int64_t inputs) {
    if (outputs < 1 || outputs > MOST_BLOCK || inputs < 1 || inputs > MOST_BLOCK || inputs % 32) {
        lm_json_refuse(object, key, "the inputs that share a scale must be a multiple of 32");
        return;
    }
    for (int i = 0; i < LM_MOST_SCHEMES; i++) {
        if (!q->blocks[i].inputs) q->blocks[i].outputs = outputs, q->blocks[i].inputs = inputs;
        if (q->blocks[i].outputs == outputs && q->blocks[i].inputs == inputs) return;
    }
    lm_json_refuse(object, key, "there are too many sizes of groups");
}

/* -1 stands for whole rows. */
static void read_group(const lm_json *object, lm_quantization *q, int64_t fallback) {
    const char *key = lm_json_nullable(object, "group_size");
    int64_t group = lm_json_integer(object, key, fallback, -1, MOST_BLOCK);
    if (group > 0) add_block(object, key, q, 1, group);
}

static void read_block(const lm_json *object, const char *key, lm_quantization *q) {
    const json_t *pair = lm_json_value(object, key);
    if (pair)
        add_block(object, key, q, json_integer_value(json_array_get(pair, 0)),
                  json_integer_value(json_array_get(pair, 1)));
}

static void read_compressed_tensors(const lm_json *config, lm_quantization *q) {
    static const char formats[] =
        "dense pack-quantized float-quantized int-quantized naive-quantized mixed-precision";
    read_choice(config, "format", formats);
    if (json_object_size(lm_json_value(config, "transform_config")))
        lm_json_refuse(config, "transform_config", "transforms are not implemented");
    lm_json groups = lm_json_object(config, "config_groups");
    const char *name;
    json_t *value;
    json_object_foreach(groups.object, name, value) {
        lm_json scheme = lm_json_object(&groups, name),
                weights = lm_json_object(&scheme, "weights");
        read_choice(&scheme, "format", formats);
        q->kind = read_bits(&weights, "num_bits",
                            !strcmp(read_choice(&weights, "type", "int float"), "int"), true);
        read_choice(&weights, "strategy", "tensor channel group block");
        read_group(&weights, q, -1);
        read_block(&weights, "block_structure", q);
    }
    q->layout = TERN_COMPRESSED_TENSORS;
}

static void read_gptq(const lm_json *config, lm_quantization *q) {
    const char *key = lm_json_value(config, "checkpoint_format") ? "checkpoint_format" : "format";
    q->layout =
        !strcmp(read_choice(config, key, "gptq gptq_v2"), "gptq") ? TERN_GPTQ : TERN_GPTQ_V2;
    q->kind = read_bits(config, "bits", true, true);
    read_group(config, q, 128);
    if (json_is_true(lm_json_value(config, "is_marlin_format")))
        lm_json_refuse(config, "is_marlin_format", "that layout is not implemented");
}

static void read_awq(const lm_json *config, lm_quantization *q) {
    q->layout = TERN_AWQ;
    read_choice(config, "version", "gemm");
    read_choice(config, "format", "gemm");
    q->kind = read_bits(config, "bits", true, false);
    read_group(config, q, 128);
}

static void read_fp8(const lm_json *config, lm_quantization *q) {
    q->layout = TERN_PLAIN_WEIGHT, q->kind = TERN_FP8_WEIGHT;
    read_block(config, "weight_block_size", q);
    if (!q->blocks->inputs) add_block(config, "weight_block_size", q, 128, 128);
}

lm_quantization lm_read_quantization(const lm_json *file) {
    lm_json config = lm_json_object(file, "quantization_config");
    lm_quantization q = {0};
    if (!json_object_size(config.object)) return q;
    config.path = lm_format(file->work, "%s: quantization_config", file->path);
    const char *method = lm_json_text(&config, "quant_method", "");
    if (!strcmp(method, "compressed-tensors"))
        read_compressed_tensors(&config, &q);
    else if (!strcmp(method, "gptq"))
        read_gptq(&config, &q);
    else if (!strcmp(method, "awq"))
        read_awq(&config, &q);
    else if (!strcmp(method, "fp8"))
        read_fp8(&config, &q);
    else
        lm_json_refuse(&config, "quant_method",
                       "the methods implemented are compressed-tensors, gptq, awq and fp8");
    return q;
}
