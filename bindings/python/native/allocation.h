/* New tensors, from PyTorch's allocator. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_ALLOCATION_H
#define TERN_BINDINGS_PYTHON_NATIVE_ALLOCATION_H

#include "bindings/python/native/tensors.h"

/* `dtypes` gives PyTorch's dtype for each of Tern's. */
bool start_allocation(PyObject *torch, PyObject *dtypes);

/* Each takes `empty_strided(shape, strides, dtype)` first, which makes a tensor on the device. */
PyObject *allocate_bytes(PyObject *empty_strided, size_t size);

/* The stream's methods of these names. */
PyObject *allocate_empty(PyObject *empty_strided, PyObject *const *arguments, Py_ssize_t count);
PyObject *allocate_empty_like(PyObject *empty_strided, PyObject *const *arguments,
                              Py_ssize_t count);
PyObject *allocate_dense_like(PyObject *empty_strided, PyObject *const *arguments,
                              Py_ssize_t count);

#endif
