/* Moves tensors between a file and the device a few rows at a time, so that neither the host nor
 * the device needs room for a second copy. Views have rank 1 or 2, and any strides. */
#ifndef MODELS_FILES_STAGING_H
#define MODELS_FILES_STAGING_H

#include "models/files/safetensors.h"

/* It starts as zeros. The host fills one pinned buffer while the device empties the other. */
typedef struct lm_staging {
    tern_buffer *pinned[2], *device;
    tern_event *emptied[2];
    int64_t size; /* of each buffer */
    int turn;
} lm_staging;

/* It waits for what was enqueued. */
void lm_free_staging(lm_work *work, lm_staging *staging);

/* Fills the views, one after another, from a tensor's data. It may return before they are full. */
void lm_read_views(lm_work *work, lm_staging *staging, const lm_stored_tensor *source,
                   const tern_tensor *views, int count);

/* Appends a view's elements, packed. */
void lm_write_view(lm_work *work, lm_staging *staging, const lm_file *file, tern_tensor view);

#endif
