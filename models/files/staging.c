#include "models/files/staging.h"

#include "models/files/parallel_read.h"

enum { PIECE_SIZE = 16 << 20 };

/* Some rows of a view, and where they lie packed on the device. */
typedef struct piece {
    tern_tensor rows, packed;
    int64_t size;
    bool needs_copy; /* otherwise the two are one */
} piece;

void lm_free_staging(lm_work *work, lm_staging *staging) {
    if (staging->size) lm_ok(work, tern_stream_wait(work->stream));
    for (int i = 0; i < 2; i++)
        tern_buffer_destroy(staging->pinned[i]), tern_event_destroy(staging->emptied[i]);
    tern_buffer_destroy(staging->device);
    *staging = (lm_staging){0};
}

static void reserve(lm_work *work, lm_staging *staging, int64_t size) {
    if (size <= staging->size) return;
    size = lm_max(size, lm_min(4 * staging->size, PIECE_SIZE));
    lm_free_staging(work, staging);
    for (int i = 0; i < 2 && !work->status && !work->is_preparing; i++)
        if (lm_ok(work, tern_buffer_create_pinned(work->device, size, &staging->pinned[i])))
            lm_ok(work, tern_event_create(work->device, &staging->emptied[i]));
    if (!work->status && lm_ok(work, tern_buffer_create(work->device, size, &staging->device)))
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

static void upload_piece(lm_work *work, lm_staging *staging, const lm_file *file, int64_t offset,
                         const piece *p) {
    int turn = staging->turn ^= 1;
    if (work->status || !lm_ok(work, tern_event_wait(staging->emptied[turn]))) return;
    void *host = tern_buffer_host(staging->pinned[turn]);
    lm_read_in_parallel(work, file, offset, host, p->size);
    lm_start_upload(work, &p->packed, host);
    if (!work->status) lm_ok(work, tern_event_record(work->stream, staging->emptied[turn]));
}

void lm_read_views(lm_work *work, lm_staging *staging, const lm_stored_tensor *source,
                   const tern_tensor *views, int count) {
    lm_file file = lm_open_file(work, source->path);
    int64_t offset = source->offset;
    for (const tern_tensor *view = views; view < views + count; view++)
        for (int64_t row = 0; row < view->shape[0] && !work->status;) {
            piece p = piece_at(work, staging, *view, row, source->dtype);
            if (!work->is_preparing) upload_piece(work, staging, &file, offset, &p);
            if (p.needs_copy) lm_copy(work, &p.packed, &p.rows);
            row += p.rows.shape[0];
            offset += p.size;
        }
    lm_close_file(work, &file);
}

void lm_write_view(lm_work *work, lm_staging *staging, const lm_file *file, tern_tensor view) {
    for (int64_t row = 0; row < view.shape[0] && !work->status;) {
        piece p = piece_at(work, staging, view, row, view.dtype);
        if (p.needs_copy) lm_copy(work, &p.rows, &p.packed);
        void *host = tern_buffer_host(*staging->pinned);
        lm_download(work, host, &p.packed);
        lm_write_bytes(work, file, host, p.size);
        row += p.rows.shape[0];
    }
}
