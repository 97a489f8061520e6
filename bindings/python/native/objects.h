/* The module, its errors, and objects of the binding's own types.
 *
 * Throughout the binding, NULL or false means that an exception is set, unless a comment says
 * otherwise. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_OBJECTS_H
#define TERN_BINDINGS_PYTHON_NATIVE_OBJECTS_H

#include "bindings/python/native/python.h"

#include <tern/base.h>

/* `fail(status, message)` raises the library's errors. */
bool start_objects(PyObject *fail);

/* Raises the thread's last error, unless `status` is TERN_OK. A callback's own exception wins. */
bool check(tern_status status);

/* A type whose objects hold `size` bytes, zeroed at first. Either of the last two may be NULL. */
PyTypeObject *make_type(const char *name, size_t size, PyMethodDef *methods,
                        void (*destroy)(PyObject *));

extern size_t object_head_size;

static inline void *data_of(PyObject *object) { return (char *)object + object_head_size; }

/* The end of a type's `destroy`. */
void free_object(PyObject *object);

/* For a method's positional arguments. */
bool check_count(const char *method, Py_ssize_t count, int least, int most);

static inline bool read_integer(PyObject *object, int64_t *value) {
    *value = PyLong_AsLongLong(object);
    return *value != -1 || !PyErr_Occurred();
}

#endif
