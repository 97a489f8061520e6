/* Python's devices and streams. A stream has a method for each op; _stream.py lists the others.
 *
 * Both are kept for good, since the kernels in a captured graph report bad data to their stream. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_STREAMS_H
#define TERN_BINDINGS_PYTHON_NATIVE_STREAMS_H

#include "bindings/python/native/objects.h"

/* `on_compiling(seconds)` follows a call that has waited for kernels, with the device's total. */
bool start_streams(PyObject *on_compiling);

/* open_device(backend, cuda_path): a string and bytes, or None for either. */
PyObject *open_device(PyObject *module, PyObject *arguments);

/* open_stream(device, place, empty_strided, native). With a native stream, tensors are used where
 * they lie. With None, they are copied. */
PyObject *open_stream(PyObject *module, PyObject *arguments);

#endif
