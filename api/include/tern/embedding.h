/* Rows picked by indices that are on the device, i32 or i64. Data is f32, f16 or bf16 in any mix.
 * An index out of range is bad data: see tern_stream_wait. */
#ifndef TERN_EMBEDDING_H
#define TERN_EMBEDDING_H

#include <tern/tensor.h>

/* out[...] = table[ids[...]]. A bad id's row is NaN. */
typedef struct tern_embedding_args {
    size_t size;
    const tern_tensor *table; /* [V, C] */
    const tern_tensor *ids;   /* [...] */
    const tern_tensor *out;   /* [..., C] */
} tern_embedding_args;

#define TERN_EMBEDDING_ARGS_INIT \
    { sizeof(tern_embedding_args), NULL, NULL, NULL }

TERN_API tern_status tern_embedding(tern_stream *stream, const tern_embedding_args *args);

/* Writes every row of dtable. A bad id's gradient has no row to go to, and is left out. Fewer than
 * 2^31 ids and rows. */
typedef struct tern_embedding_backward_args {
    size_t size;
    const tern_tensor *ids, *dout, *dtable;
    int32_t accumulate; /* add to dtable instead of overwriting it */
    int32_t reserved;
} tern_embedding_backward_args;

#define TERN_EMBEDDING_BACKWARD_ARGS_INIT \
    { sizeof(tern_embedding_backward_args), NULL, NULL, NULL, 0, 0 }

TERN_API tern_status tern_embedding_backward(tern_stream *stream,
                                             const tern_embedding_backward_args *args);

/* out[..., indices[..., t], :] = rows[..., t, :], as when a K/V cache takes new tokens. Other rows
 * of out stay as they are, and a bad index's row is left out. The indices of one [...] must all
 * differ: otherwise it is unspecified which row's elements win. */
typedef struct tern_scatter_args {
    size_t size;
    const tern_tensor *rows;    /* [..., T, C] */
    const tern_tensor *indices; /* broadcasts to [..., T] */
    const tern_tensor *out;     /* [..., N, C] */
} tern_scatter_args;

#define TERN_SCATTER_ARGS_INIT \
    { sizeof(tern_scatter_args), NULL, NULL, NULL }

TERN_API tern_status tern_scatter(tern_stream *stream, const tern_scatter_args *args);

/* drows[..., t, :] = dout[..., indices[..., t], :]. A bad index's row is NaN. The gradient of what
 * out held before is dout with zeros scattered into it. */
typedef struct tern_scatter_backward_args {
    size_t size;
    const tern_tensor *indices, *dout, *drows;
} tern_scatter_backward_args;

#define TERN_SCATTER_BACKWARD_ARGS_INIT \
    { sizeof(tern_scatter_backward_args), NULL, NULL, NULL }

TERN_API tern_status tern_scatter_backward(tern_stream *stream,
                                           const tern_scatter_backward_args *args);

#endif
