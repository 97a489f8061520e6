#include "models/files/training_state.h"

#include "models/files/transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define VERSION_KEY "tern_training_state"
#define VERSION "1"

/* By Hugging Face's names, so that the file doesn't depend on how a model is laid out here. */
static lm_named_tensors name_state(lm_work *work, const lm_family *family,
                                   const lm_training *training) {
    const struct {
        const char *prefix;
        const tern_tensor *tensors;
    } kinds[] = {{"exp_avg", training->adamw.first_moments},
                 {"exp_avg_sq", training->adamw.second_moments},
                 {"master", training->adamw.master_weights}};
    lm_named_tensors all = {0};
    for (int kind = 0; kind < LM_COUNT(kinds) && kinds[kind].tensors; kind++) {
        lm_named_tensors some =
            lm_name_tensors(work, family, training->pass->model, kinds[kind].tensors);
        if (!all.list) all.list = lm_allocate(work, LM_COUNT(kinds) * some.count, sizeof *all.list);
        for (lm_named_tensor *t = some.list; t < some.list + some.count; t++) {
            t->name = lm_format(work, "%s.%s", kinds[kind].prefix, t->name);
            all.list[all.count++] = *t;
        }
    }
    return all;
}

void lm_write_training_state(lm_work *work, const char *folder, const lm_family *family,
                             const lm_training *training, int64_t step, json_t *record) {
    int32_t updates = 0;
    lm_download(work, &updates, &training->steps);
    json_t *metadata =
        json_pack("{ss so so}", VERSION_KEY, VERSION, "step", json_sprintf("%" PRId64, step),
                  "updates", json_sprintf("%" PRId32, updates));
    json_object_update(metadata, record);
    lm_named_tensors named = name_state(work, family, training);
    lm_write_tensors(work, lm_path_in(work, folder, LM_TRAINING_STATE), &named, metadata);
    json_decref(metadata);
}

lm_json lm_read_training_record(lm_work *work, const char *folder) {
    lm_json record =
        lm_read_safetensors_metadata(work, lm_path_in(work, folder, LM_TRAINING_STATE));
    if (strcmp(lm_json_text(&record, VERSION_KEY, ""), VERSION) != 0)
        lm_json_refuse(&record, VERSION_KEY, "this tern-lm reads version " VERSION);
    return record;
}

int64_t lm_recorded_count(const lm_json *record, const char *key) {
    const char *text = lm_json_text(record, key, "");
    char *rest;
    int64_t count = strtoll(text, &rest, 10);
    if (*text && !*rest && count >= 0 && count <= INT32_MAX) return count;
    lm_json_refuse(record, key, "expected a count");
    return 0;
}

static void load_tensors(lm_work *work, const char *path, const lm_named_tensors *named) {
    lm_stored_tensors stored = lm_read_safetensors_file(work, path);
    lm_stored_tensor *sources = lm_allocate(work, named->count, sizeof *sources);
    for (int64_t i = 0; i < named->count && !work->status; i++) {
        const lm_stored_tensor *found = lm_find_stored(&stored, named->list[i].name);
        if (found) {
            lm_check_fit(work, found, &named->list[i]);
            sources[i] = *found;
        } else {
            LM_REFUSE(work, "%s: tensor %s is missing", path, named->list[i].name);
        }
    }
    lm_read_tensors(work, sources, named);
}

int64_t lm_load_training_state(lm_work *work, const char *folder, const lm_family *family,
                               const lm_training *training) {
    lm_json record = lm_read_training_record(work, folder);
    int64_t step = lm_recorded_count(&record, "step");
    lm_set_progress(work, training, step, lm_recorded_count(&record, "updates"));
    lm_named_tensors named = name_state(work, family, training);
    load_tensors(work, record.path, &named);
    json_decref(record.object);
    return step;
}
