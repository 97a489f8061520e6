#include "bindings/python/native/objects.h"

size_t object_head_size;
static PyObject *raise_error;

bool start_objects(PyObject *fail) {
    PyObject *size = PyObject_GetAttrString((PyObject *)&PyBaseObject_Type, "__basicsize__");
    if (!size) return false;
    object_head_size = (size_t)PyLong_AsLongLong(size);
    Py_DecRef(size);
    raise_error = retained(fail);
    return true;
}

bool check(tern_status status) {
    if (!status) return true;
    if (PyErr_Occurred()) return false;
    Py_DecRef(PyObject_CallFunction(raise_error, "iy", (int)status, tern_last_error()));
    return false;
}

PyTypeObject *make_type(const char *name, size_t size, PyMethodDef *methods,
                        void (*destroy)(PyObject *)) {
    PyType_Slot slots[3] = {{0}}, *next = slots;
    if (methods) *next++ = (PyType_Slot){Py_tp_methods, methods};
    if (destroy) *next = (PyType_Slot){Py_tp_dealloc, __extension__(void *) destroy};
    PyType_Spec spec = {name, (int)(object_head_size + size), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                        slots};
    return (PyTypeObject *)PyType_FromSpec(&spec);
}

void free_object(PyObject *object) {
    PyTypeObject *type = type_of(object);
    PyObject_Free(object);
    Py_DecRef((PyObject *)type);
}

bool check_count(const char *method, Py_ssize_t count, int least, int most) {
    if (count >= least && count <= most) return true;
    return PyErr_Format(PyExc_TypeError, "%s takes %d to %d positional arguments, not %zd", method,
                        least, most, count);
}
