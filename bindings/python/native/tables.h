/* The public headers as data. tables.py writes the definitions, at build time. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_TABLES_H
#define TERN_BINDINGS_PYTHON_NATIVE_TABLES_H

#include "bindings/python/native/python.h"

#include <tern/base.h>

typedef enum {
    FIELD_TENSORS, /* one, or an array */
    FIELD_STRUCT,
    FIELD_STRING,
    FIELD_FLOATS,
    FIELD_FLOAT,
    FIELD_DOUBLE,
    FIELD_INT32, /* enumerations too */
    FIELD_INT64,
    FIELD_UINT64,
    FIELD_UNKNOWN
} field_kind;

typedef struct {
    const char *name;
    field_kind kind;
    size_t offset;
    const struct struct_table *inner; /* of a FIELD_STRUCT */
    PyObject *key;                    /* the name, once it has been interned */
} field_table;

typedef struct struct_table {
    const char *name;
    const void *defaults; /* which start with their size */
    field_table *fields;  /* ends with no name, as the arrays below do */
} struct_table;

typedef struct {
    const struct_table *args;
    tern_status (*function)(tern_stream *stream, const void *args);
} op_table;

typedef struct {
    const char *name;
    long value;
} constant_table;

extern const struct_table *const all_structs[];
extern const constant_table all_constants[];

/* A method for each op, which calls `call_op`. */
extern const PyMethodDef op_methods[];
extern const int op_count;

PyObject *call_op(const op_table *op, PyObject *stream, PyObject *const *values, Py_ssize_t count,
                  PyObject *names);

#endif
