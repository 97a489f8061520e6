/* Writes the files of a checkpoint. */
#include "models/files/checkpoint.h"
#include "models/files/destination.h"
#include "models/files/json.h"
#include "models/files/names.h"
#include "models/files/safetensors.h"
#include "models/files/staging.h"

static void write_config(lm_work *work, const char *source_folder, const char *folder,
                         tern_dtype dtype) {
    static const char *const dtype_names[] = {
        [TERN_F32] = "float32", [TERN_F16] = "float16", [TERN_BF16] = "bfloat16"};
    lm_json config = lm_read_json(work, lm_path_in(work, source_folder, "config.json"));
    json_object_set_new(config.object, "dtype", json_string(dtype_names[dtype]));
    if (json_object_get(config.object, "torch_dtype"))
        json_object_set_new(config.object, "torch_dtype", json_string(dtype_names[dtype]));
    /* It names Python files that are not copied, and transformers has these models built in. */
    json_object_del(config.object, "auto_map");
    lm_write_json(&config, lm_path_in(work, folder, "config.json"));
    json_decref(config.object);
}

void lm_check_source(lm_work *work, const char *source_folder) {
    for (const char *const *name = lm_companion_files; *name; name++) {
        const char *source = lm_path_in(work, source_folder, *name);
        if (!lm_path_exists(source)) continue;
        lm_file file = lm_open_file(work, source);
        lm_close_file(work, &file);
    }
}

static void copy_companions(lm_work *work, const char *source_folder, const char *folder) {
    for (const char *const *name = lm_companion_files; *name; name++) {
        const char *source = lm_path_in(work, source_folder, *name);
        if (lm_path_exists(source)) lm_copy_file(work, source, lm_path_in(work, folder, *name));
    }
}

static void write_weights(lm_work *work, const char *folder, const lm_named_tensors *named) {
    lm_stored_tensor *entries = lm_allocate(work, named->count, sizeof *entries);
    for (int64_t i = 0; i < named->count; i++) {
        const lm_named_tensor *tensor = &named->list[i];
        entries[i] = (lm_stored_tensor){.name = tensor->name,
                                        .dtype = tensor->parts[0].dtype,
                                        .rank = tensor->rank,
                                        .shape = tensor->shape};
    }
    lm_file file = lm_create_file(work, lm_path_in(work, folder, "model.safetensors"));
    lm_write_safetensors_header(work, &file, entries, named->count);
    lm_staging staging = {0};
    for (int64_t i = 0; i < named->count; i++)
        for (int part = 0; part < named->list[i].part_count; part++)
            lm_write_view(work, &staging, &file, named->list[i].parts[part]);
    lm_free_staging(&staging);
    lm_close_file(work, &file);
}

void lm_save_checkpoint(lm_work *work, const char *source_folder, const char *folder,
                        const lm_checkpoint_info *info, const lm_model *model, bool gradients) {
    if (work->status) return;
    tern_dtype dtype = gradients ? model->weights.gradient_dtype : model->weights.dtype;
    if (!dtype) LM_REFUSE(work, "the model has no gradients to save");
    lm_named_tensors named = lm_name_tensors(work, info->family, model, gradients);
    lm_draft draft = lm_start_draft(work, folder);
    if (!work->status) {
        write_config(work, source_folder, draft.path, dtype);
        copy_companions(work, source_folder, draft.path);
        write_weights(work, draft.path, &named);
    }
    lm_finish_draft(work, &draft);
}
