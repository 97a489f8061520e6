/* The safetensors format: the length of a JSON header, the header, and then packed data. */
#ifndef MODELS_FILES_SAFETENSORS_H
#define MODELS_FILES_SAFETENSORS_H

#include "models/files/json.h"

typedef struct lm_stored_tensor {
    const char *name, *path;
    const char *dtype_name; /* the format's */
    tern_dtype dtype;       /* or 0, if no weight has it */
    int64_t rank;
    const int64_t *shape;
    int64_t offset, size; /* in bytes, from the start of the file */
    bool is_claimed;
} lm_stored_tensor;

typedef struct lm_stored_tensors {
    lm_stored_tensor *list; /* in order of name */
    int64_t count;
} lm_stored_tensors;

/* Reads and checks the header of a folder's model.safetensors, or else those of its shards. */
lm_stored_tensors lm_read_safetensors(lm_work *work, const char *folder);

/* The same for one file. */
lm_stored_tensors lm_read_safetensors_file(lm_work *work, const char *path);

/* A file's __metadata__, whose values are strings. Release its `object`. */
lm_json lm_read_safetensors_metadata(lm_work *work, const char *path);

/* NULL if there is none. */
lm_stored_tensor *lm_find_stored(const lm_stored_tensors *tensors, const char *name);

/* The same by either name, and notes that it has a use. */
const lm_stored_tensor *lm_claim_stored(const lm_stored_tensors *tensors, const char *name,
                                        const char *other_name);

static inline bool lm_is_float(tern_dtype dtype) {
    return dtype == TERN_F32 || dtype == TERN_F16 || dtype == TERN_BF16;
}

bool lm_have_same_data(lm_work *work, const lm_stored_tensor *a, const lm_stored_tensor *b);

/* A small tensor's bytes, which last as long as `work`. */
void *lm_read_stored(lm_work *work, const lm_stored_tensor *tensor);

/* Uses their names, dtypes and shapes. Their data is to follow in the same order. `metadata`
 * may be NULL. */
void lm_write_safetensors_header(lm_work *work, const lm_file *file, const lm_stored_tensor *list,
                                 int64_t count, json_t *metadata);

#endif
