/* Moves tensors between a file and the device a few rows at a time, so that neither the host nor
 * the device needs room for a second copy. Views have rank 1 or 2, and any strides. */
#ifndef MODELS_FILES_STAGING_H
#define MODELS_FILES_STAGING_H

#include "models/files/io.h"

/* It starts as zeros. */
typedef struct lm_staging {
    void *host;
    tern_buffer *device;
    int64_t size; /* of each */
} lm_staging;

void lm_free_staging(lm_staging *staging);

/* Fills a view from packed data of `dtype`, and gives the offset of the data's end. */
int64_t lm_read_view(lm_work *work, lm_staging *staging, const lm_file *file, int64_t offset,
                     tern_dtype dtype, tern_tensor view);

/* Appends a view's elements, packed. */
void lm_write_view(lm_work *work, lm_staging *staging, const lm_file *file, tern_tensor view);

#endif
