/* Tensors on the host, as dense doubles. */
#ifndef TERN_REFERENCE_ARRAY_H
#define TERN_REFERENCE_ARRAY_H

#include <stdbool.h>
#include <tern/tern.h>

typedef struct {
    double *values; /* row-major; NULL if the tensor was */
    int64_t count;
    int rank;
    int64_t shape[TERN_MAX_RANK];
} ref_array;

/* Ends the process with the message, unless the call went well. */
void ref_must(tern_status status);

/* Zeroed memory. Like the rest, it ends the process on failure. */
void *ref_allocate(int64_t count, size_t size);

/* The tensor's elements, after the stream's work. `tensor` may be NULL. Free `values`. */
ref_array ref_download(tern_stream *stream, const tern_tensor *tensor);

bool ref_is_float(tern_dtype dtype), ref_is_fp8(tern_dtype dtype);

/* To nearest, ties to even. To fp8 it saturates. */
double ref_round(tern_dtype dtype, double x);

/* The distance between neighbouring values of the dtype, around x. */
double ref_step(tern_dtype dtype, double x);

double ref_decode(tern_dtype dtype, const void *element);
void ref_encode(tern_dtype dtype, double x, void *element);

/* Where the i-th element in row-major order lies in the tensor's buffer, in bytes. */
int64_t ref_locate(const tern_tensor *tensor, int64_t i);

#endif
