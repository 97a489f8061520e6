/* The part of Python's stable ABI that the binding uses. Declaring it here spares the build
 * Python's headers, and a test holds it to them.
 *
 * Nothing here depends on the layout of an object, so one binary serves builds with and without the
 * GIL. That is also why it is no extension module, whose definition is such an object. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_PYTHON_H
#define TERN_BINDINGS_PYTHON_NATIVE_PYTHON_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#ifndef Py_PYTHON_H
typedef ssize_t Py_ssize_t;
typedef struct _object PyObject;
typedef struct _typeobject PyTypeObject;
typedef struct _ts PyThreadState;
typedef PyObject *(*PyCFunction)(PyObject *, PyObject *);

typedef struct {
    const char *ml_name;
    PyCFunction ml_meth;
    int ml_flags;
    const char *ml_doc;
} PyMethodDef;

typedef struct {
    int slot;
    void *pfunc;
} PyType_Slot;

typedef struct {
    const char *name;
    int basicsize, itemsize;
    unsigned flags;
    PyType_Slot *slots;
} PyType_Spec;

enum { METH_VARARGS = 1, METH_KEYWORDS = 2, METH_NOARGS = 4, METH_FASTCALL = 0x80 };
enum { Py_tp_dealloc = 52, Py_tp_methods = 64, Py_TPFLAGS_DISALLOW_INSTANTIATION = 1 << 7 };
#endif

extern PyObject _Py_NoneStruct;
extern PyTypeObject PyBaseObject_Type, PyDict_Type, PyList_Type, PyTuple_Type;
extern PyObject *PyExc_TypeError, *PyExc_ValueError, *PyExc_NotImplementedError;

void Py_IncRef(PyObject *);
void Py_DecRef(PyObject *);
PyObject *Py_BuildValue(const char *, ...);
int PyArg_ParseTuple(PyObject *, const char *, ...);

PyObject *PyObject_Type(PyObject *);
int PyObject_IsTrue(PyObject *);
PyObject *PyObject_GetAttr(PyObject *, PyObject *);
PyObject *PyObject_GetAttrString(PyObject *, const char *);
PyObject *PyObject_GetItem(PyObject *, PyObject *);
PyObject *PyObject_Call(PyObject *, PyObject *, PyObject *);
PyObject *PyObject_CallNoArgs(PyObject *);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_CallFunctionObjArgs(PyObject *, ...);
PyObject *PyObject_CallMethodObjArgs(PyObject *, PyObject *, ...);
void PyObject_Free(void *);

PyObject *PyType_FromSpec(PyType_Spec *);
PyObject *PyType_GenericAlloc(PyTypeObject *, Py_ssize_t);
int PyType_IsSubtype(PyTypeObject *, PyTypeObject *);
PyObject *PyCMethod_New(PyMethodDef *, PyObject *, PyObject *, PyTypeObject *);
int PyModule_AddFunctions(PyObject *, PyMethodDef *);
int PyModule_AddIntConstant(PyObject *, const char *, long);
int PyModule_AddStringConstant(PyObject *, const char *, const char *);
PyObject *PyCapsule_New(void *, const char *, void (*)(PyObject *));
void *PyCapsule_GetPointer(PyObject *, const char *);

PyObject *PyLong_FromLongLong(long long);
long long PyLong_AsLongLong(PyObject *);
unsigned long long PyLong_AsUnsignedLongLong(PyObject *);
double PyFloat_AsDouble(PyObject *);
char *PyBytes_AsString(PyObject *);
PyObject *PyUnicode_InternFromString(const char *);
const char *PyUnicode_AsUTF8AndSize(PyObject *, Py_ssize_t *);
int PyUnicode_Compare(PyObject *, PyObject *);

PyObject *PyTuple_New(Py_ssize_t);
Py_ssize_t PyTuple_Size(PyObject *);
PyObject *PyTuple_GetItem(PyObject *, Py_ssize_t);
int PyTuple_SetItem(PyObject *, Py_ssize_t, PyObject *);
Py_ssize_t PyList_Size(PyObject *);
PyObject *PyList_GetItem(PyObject *, Py_ssize_t);
PyObject *PyDict_GetItem(PyObject *, PyObject *);
int PyDict_Next(PyObject *, Py_ssize_t *, PyObject **, PyObject **);

PyObject *PyErr_Occurred(void);
PyObject *PyErr_Format(PyObject *, const char *, ...);
PyObject *PyErr_NoMemory(void);
void PyErr_Clear(void);

PyThreadState *PyEval_SaveThread(void);
void PyEval_RestoreThread(PyThreadState *);

#define NONE (&_Py_NoneStruct)

/* Any of the signatures that a method's flags stand for. */
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

static inline PyObject *retained(PyObject *object) { return Py_IncRef(object), object; }

/* Borrowed from the object. */
static inline PyTypeObject *type_of(PyObject *object) {
    PyObject *type = PyObject_Type(object);
    return Py_DecRef(type), (PyTypeObject *)type;
}

#endif
