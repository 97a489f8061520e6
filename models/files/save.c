/* Writes the files of a model. */
#include "models/files/checkpoint.h"
#include "models/files/transfer.h"

const char *const lm_companion_names[] = {"generation_config.json",
                                          "tokenizer.json",
                                          "tokenizer_config.json",
                                          "tokenizer.model",
                                          "special_tokens_map.json",
                                          "added_tokens.json",
                                          "vocab.json",
                                          "merges.txt",
                                          "tekken.json",
                                          "chat_template.jinja",
                                          "chat_template.json"};

lm_source lm_read_source(lm_work *work, const char *folder, const lm_family *family) {
    lm_source source = {.family = family,
                        .config = lm_read_text(work, lm_path_in(work, folder, "config.json"))};
    for (int i = 0; i < LM_COMPANION_COUNT; i++) {
        const char *path = lm_path_in(work, folder, lm_companion_names[i]);
        /* The first is decoded: transformers would pass over it if it had a byte-order mark. */
        if (lm_path_exists(path))
            source.companions[i] = i ? lm_read_file(work, path) : lm_read_text(work, path);
    }
    return source;
}

static void write_config(lm_work *work, const char *path, const char *text, tern_dtype dtype) {
    static const char *const dtype_names[] = {
        [TERN_F32] = "float32", [TERN_F16] = "float16", [TERN_BF16] = "bfloat16"};
    lm_json config = lm_parse_json(work, "config.json", text);
    json_object_set_new(config.object, "dtype", json_string(dtype_names[dtype]));
    if (json_object_get(config.object, "torch_dtype"))
        json_object_set_new(config.object, "torch_dtype", json_string(dtype_names[dtype]));
    /* It names Python files that are not copied, and transformers has these models built in. */
    json_object_del(config.object, "auto_map");
    lm_write_json(&config, path);
    json_decref(config.object);
}

void lm_write_model(lm_work *work, const char *folder, const lm_source *source,
                    const lm_model *model, const tern_tensor *stand_ins) {
    if (work->status) return;
    write_config(work, lm_path_in(work, folder, "config.json"), source->config.bytes,
                 stand_ins ? stand_ins->dtype : model->weights.dtype);
    for (int i = 0; i < LM_COMPANION_COUNT; i++) {
        const contents *companion = &source->companions[i];
        if (!companion->bytes) continue;
        lm_file file = lm_create_file(work, lm_path_in(work, folder, lm_companion_names[i]));
        lm_write_bytes(work, &file, companion->bytes, (int64_t)companion->size);
        lm_close_file(work, &file);
    }
    lm_named_tensors named = lm_name_tensors(work, source->family, model, stand_ins);
    lm_write_tensors(work, lm_path_in(work, folder, "model.safetensors"), &named, NULL);
}
