#include "models/files/staging.h"

#include "models/model.h"

#include <stdlib.h>

enum { PIECE_SIZE = 16 << 20 };

/* Some rows of a view, and where they lie packed on the device. */
typedef struct piece {
    tern_tensor rows, packed;
    int64_t size;
    bool needs_copy; /* otherwise the two are one */
} piece;

void lm_free_staging(lm_staging *staging) {
    free(staging->host);
    tern_buffer_destroy(staging->device);
    *staging = (lm_staging){0};
}

static void reserve(lm_work *work, lm_staging *staging, int64_t size) {
    if (size <= staging->size) return;
    lm_free_staging(staging);
    if (!(staging->host = malloc(size)))
        lm_fail(work, TERN_ERROR_OUT_OF_MEMORY, "no host memory to move weights through");
    else if (lm_ok(work, tern_buffer_create(work->device, size, &staging->device)))
        staging->size = size;
}

static piece piece_at(lm_work *work, lm_staging *staging, tern_tensor view, int64_t first_row,
                      tern_dtype dtype) {
    int64_t columns = view.rank == 2 ? view.shape[1] : 1;
    int64_t row_size = columns * (int64_t)tern_dtype_size(dtype);
    int64_t rows = row_size < PIECE_SIZE ? PIECE_SIZE / row_size : 1;
    if (rows > view.shape[0] - first_row) rows = view.shape[0] - first_row;
    bool is_packed = view.strides[0] == columns && view.strides[view.rank - 1] == 1;

    piece p = {.size = rows * row_size, .needs_copy = !is_packed || dtype != view.dtype};
    p.packed = p.rows = lm_sliced(work, view, 0, first_row, first_row + rows);
    reserve(work, staging, p.size);
    if (p.needs_copy && !work->status)
        lm_ok(work,
              tern_tensor_dense(staging->device, 0, dtype, view.rank, p.rows.shape, &p.packed));
    return p;
}

int64_t lm_read_view(lm_work *work, lm_staging *staging, const lm_file *file, int64_t offset,
                     tern_dtype dtype, tern_tensor view) {
    for (int64_t row = 0; row < view.shape[0] && !work->status;) {
        piece p = piece_at(work, staging, view, row, dtype);
        lm_read_bytes(work, file, offset, staging->host, p.size);
        lm_upload(work, &p.packed, staging->host);
        if (p.needs_copy) lm_copy(work, &p.packed, &p.rows);
        row += p.rows.shape[0];
        offset += p.size;
    }
    return offset;
}

void lm_write_view(lm_work *work, lm_staging *staging, const lm_file *file, tern_tensor view) {
    for (int64_t row = 0; row < view.shape[0] && !work->status;) {
        piece p = piece_at(work, staging, view, row, view.dtype);
        if (p.needs_copy) lm_copy(work, &p.rows, &p.packed);
        lm_download(work, staging->host, &p.packed);
        lm_write_bytes(work, file, staging->host, p.size);
        row += p.rows.shape[0];
    }
}
