/* Named tensors, between the device and safetensors. */
#ifndef MODELS_FILES_TRANSFER_H
#define MODELS_FILES_TRANSFER_H

#include "models/files/names.h"
#include "models/files/safetensors.h"

#define LM_MISSING_TENSOR "%s: tensor %s is missing, and config.json calls for it"

/* Fails unless it has that shape. */
void lm_check_shape(lm_work *work, const lm_stored_tensor *stored, int rank, const int64_t *shape);

/* Fails unless the one can fill the other. */
void lm_check_fit(lm_work *work, const lm_stored_tensor *stored, const lm_named_tensor *named);

/* Fills each from the source at its index, converting dtypes, and waits. */
void lm_read_tensors(lm_work *work, const lm_stored_tensor *sources, const lm_named_tensors *named);

/* Makes a new file, and syncs it. `metadata` may be NULL. */
void lm_write_tensors(lm_work *work, const char *path, const lm_named_tensors *named,
                      json_t *metadata);

#endif
