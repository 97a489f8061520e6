#include "models/files/transfer.h"

#include "models/files/staging.h"

#include <inttypes.h>
#include <string.h>

static const char *shape_text(lm_work *work, int64_t rank, const int64_t *shape) {
    const char *sizes = "";
    for (int64_t axis = 0; axis < rank && axis < TERN_MAX_RANK; axis++)
        sizes = lm_format(work, "%s%s%" PRId64, sizes, axis ? ", " : "", shape[axis]);
    return lm_format(work, "[%s%s]", sizes, rank > TERN_MAX_RANK ? ", ..." : "");
}

void lm_check_shape(lm_work *work, const lm_stored_tensor *stored, int rank, const int64_t *shape) {
    if (stored->rank != rank || memcmp(stored->shape, shape, rank * sizeof *shape) != 0)
        LM_REFUSE(work, "%s: tensor %s has shape %s, but config.json makes it %s", stored->path,
                  stored->name, shape_text(work, stored->rank, stored->shape),
                  shape_text(work, rank, shape));
}

void lm_check_fit(lm_work *work, const lm_stored_tensor *stored, const lm_named_tensor *named) {
    if (!lm_is_float(stored->dtype))
        LM_REFUSE(work, "%s: tensor %s is %s; weights must be F32, F16 or BF16", stored->path,
                  stored->name, stored->dtype_name);
    lm_check_shape(work, stored, named->rank, named->shape);
}

void lm_read_tensors(lm_work *work, const lm_stored_tensor *sources,
                     const lm_named_tensors *named) {
    lm_staging staging = {0};
    for (int64_t i = 0; i < named->count && !work->status; i++)
        lm_read_views(work, &staging, &sources[i], named->list[i].parts, named->list[i].part_count);
    lm_free_staging(work, &staging);
}

void lm_write_tensors(lm_work *work, const char *path, const lm_named_tensors *named,
                      json_t *metadata) {
    lm_stored_tensor *entries = lm_allocate(work, named->count, sizeof *entries);
    for (int64_t i = 0; i < named->count; i++) {
        const lm_named_tensor *tensor = &named->list[i];
        entries[i] = (lm_stored_tensor){.name = tensor->name,
                                        .dtype = tensor->parts[0].dtype,
                                        .rank = tensor->rank,
                                        .shape = tensor->shape};
    }
    lm_file file = lm_create_file(work, path);
    lm_write_safetensors_header(work, &file, entries, named->count, metadata);
    lm_staging staging = {0};
    for (int64_t i = 0; i < named->count; i++)
        for (int part = 0; part < named->list[i].part_count; part++)
            lm_write_view(work, &staging, &file, named->list[i].parts[part]);
    lm_free_staging(work, &staging);
    lm_close_file(work, &file);
}
