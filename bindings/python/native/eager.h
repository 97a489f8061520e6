/* An op's way round PyTorch's dispatcher, for plain tensors while nothing traces or transforms.
 * _ops.py has the other way, and says what the arguments here are. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_EAGER_H
#define TERN_BINDINGS_PYTHON_NATIVE_EAGER_H

#include "bindings/python/native/objects.h"

bool start_eager(PyObject *torch, PyObject *devices, PyObject *dynamo_callback,
                 PyObject *forward_ad);

/* make_op(name, dtypes, body, record, extras, pick, dispatch) gives a function. */
PyObject *make_op(PyObject *module, PyObject *arguments);

/* run_at(place, function, arguments) is function(stream, *arguments), with that device current. */
PyObject *run_at(PyObject *module, PyObject *arguments);

#endif
