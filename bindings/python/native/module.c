/* Fills the module that _library.py makes. */
#include "bindings/python/native/allocation.h"
#include "bindings/python/native/args.h"
#include "bindings/python/native/eager.h"
#include "bindings/python/native/keys.h"
#include "bindings/python/native/streams.h"

#include <tern/packed.h>

/* Comes before any other function. _devices.py names the arguments. */
static PyObject *use_torch(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *torch, *devices, *dtypes, *keys, *refuse, *on_compiling, *dynamo_callback,
        *forward_ad;
    bool is_started = PyArg_ParseTuple(arguments, "OOOOOOOO", &torch, &devices, &dtypes, &keys,
                                       &refuse, &on_compiling, &dynamo_callback, &forward_ad) &&
                      start_tensors(torch, refuse) && start_allocation(torch, dtypes) &&
                      start_args() && start_streams(on_compiling) && start_keys(keys) &&
                      start_eager(torch, devices, dynamo_callback, forward_ad);
    return is_started ? retained(NONE) : NULL;
}

/* Takes the fields of _packed.py's Form, and a dtype. */
static PyObject *packed_bytes(PyObject *module, PyObject *arguments) {
    (void)module;
    long long outputs, inputs, group;
    int kind, dtype;
    tern_packed_weight w = TERN_PACKED_WEIGHT_INIT;
    if (!PyArg_ParseTuple(arguments, "LLLiiii", &outputs, &inputs, &group, &kind,
                          &w.has_zero_points, &w.is_reordered, &dtype))
        return NULL;
    w.outputs = outputs, w.inputs = inputs, w.group = group;
    w.kind = (tern_weight_kind)kind, w.dtype = (tern_dtype)dtype;
    int64_t bytes;
    return check(tern_packed_bytes(&w, &bytes)) ? PyLong_FromLongLong(bytes) : NULL;
}

static PyMethodDef functions[] = {{"use_torch", use_torch, METH_VARARGS, NULL},
                                  {"open_device", open_device, METH_VARARGS, NULL},
                                  {"open_stream", open_stream, METH_VARARGS, NULL},
                                  {"make_op", make_op, METH_VARARGS, NULL},
                                  {"run_at", run_at, METH_VARARGS, NULL},
                                  {"packed_bytes", packed_bytes, METH_VARARGS, NULL},
                                  {0}};

/* ctypes calls this, with the GIL, and raises any exception that it leaves. */
TERN_API void tern_python_fill(PyObject *module, PyObject *fail);

void tern_python_fill(PyObject *module, PyObject *fail) {
    if (!start_objects(fail) || PyModule_AddFunctions(module, functions) ||
        PyModule_AddStringConstant(module, "version", tern_version()))
        return;
    for (const constant_table *constant = all_constants; constant->name; constant++)
        if (PyModule_AddIntConstant(module, constant->name, constant->value)) return;
}
