/* One thread keeps neither a fast disk busy, nor the bus to a GPU when the file is in memory. */
#ifndef MODELS_FILES_PARALLEL_READ_H
#define MODELS_FILES_PARALLEL_READ_H

#include "models/files/io.h"

/* As lm_read_bytes. */
void lm_read_in_parallel(lm_work *work, const lm_file *file, int64_t offset, void *data,
                         int64_t size);

#endif
