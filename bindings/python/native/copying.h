/* Runs an op on tensors in the host's memory, by copying them to the device and back. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_COPYING_H
#define TERN_BINDINGS_PYTHON_NATIVE_COPYING_H

#include "bindings/python/native/args.h"

/* Waits for the result. It needs no GIL. */
tern_status run_on_copies(tern_stream *stream, const op_table *op, const void *args,
                          operand *operands);

#endif
