/* NumPy's .npy files: integers in, and f32 matrices out. */
#ifndef MODELS_FILES_NPY_H
#define MODELS_FILES_NPY_H

#include "common/replace.h"
#include "models/files/io.h"

/* A view of a file's bytes. An array of rank 1 is one row. */
typedef struct lm_npy_integers {
    const unsigned char *data;
    int64_t rows, columns;
    int element_size;
    bool is_signed, is_big_endian, is_column_major;
} lm_npy_integers;

bool lm_is_npy(const char *bytes, size_t size);

/* Takes an array of rank 1 or 2. `path` is for messages. */
lm_npy_integers lm_parse_npy(lm_work *work, const char *path, const char *bytes, size_t size);

/* An unsigned value beyond INT64_MAX comes out negative. */
int64_t lm_npy_element(const lm_npy_integers *array, int64_t row, int64_t column);

/* A failure leaves the old file. */
typedef struct lm_npy_writer {
    lm_file file;
    draft draft;
} lm_npy_writer;

lm_npy_writer *lm_begin_npy(lm_work *work, const char *path, int64_t rows, int64_t columns);
void lm_write_npy(lm_work *work, const lm_npy_writer *writer, const float *values, int64_t count);
/* Call it after a failure too. */
void lm_end_npy(lm_work *work, lm_npy_writer *writer);

#endif
