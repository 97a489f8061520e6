/* Checks a call's results against plain f64 C. Tests and tern-bench both use it. It is built on
 * the public API alone, and shares no index or mask code with the library.
 *
 *     ref_expectation *expected = ref_expect_rope(stream, &args);   reads the inputs
 *     tern_rope(stream, &args);
 *     const char *wrong = ref_verify(expected);                     reads the outputs
 *
 * Views may be small windows of huge tensors: only their elements are read. A failure to allocate
 * or to copy ends the process with a message. */
#ifndef TERN_REFERENCE_REFERENCE_H
#define TERN_REFERENCE_REFERENCE_H

#include <tern/tern.h>

typedef struct ref_expectation ref_expectation;

ref_expectation *ref_expect_rope(tern_stream *stream, const tern_rope_args *args);
ref_expectation *ref_expect_rope_backward(tern_stream *stream, const tern_rope_backward_args *args);

/* Frees the expectation. Returns NULL if every output is right, else a description of the first
 * wrong element, valid until this thread's next call. */
const char *ref_verify(ref_expectation *expected);

#endif
