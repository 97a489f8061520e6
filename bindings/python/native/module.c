/* Fills the module that _library.py makes. */
#include "bindings/python/native/allocation.h"
#include "bindings/python/native/args.h"
#include "bindings/python/native/eager.h"
#include "bindings/python/native/keys.h"
#include "bindings/python/native/streams.h"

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

static PyMethodDef functions[] = {{"use_torch", use_torch, METH_VARARGS, NULL},
                                  {"open_device", open_device, METH_VARARGS, NULL},
                                  {"open_stream", open_stream, METH_VARARGS, NULL},
                                  {"make_op", make_op, METH_VARARGS, NULL},
                                  {"run_at", run_at, METH_VARARGS, NULL},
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
