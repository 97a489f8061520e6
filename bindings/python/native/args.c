#include "bindings/python/native/args.h"

#include <stdlib.h>
#include <string.h>

bool start_args(void) {
    for (const struct_table *const *table = all_structs; *table; table++)
        for (field_table *field = (*table)->fields; field->name; field++)
            if (!(field->key = PyUnicode_InternFromString(field->name))) return false;
    return true;
}

void begin_args(args_builder *b, tern_device *device, int place) {
    b->device = device, b->place = place;
    b->operands = NULL, b->blocks = NULL;
    b->free = b->first_block, b->room = sizeof b->first_block;
}

void end_args(args_builder *b) {
    for (void **block = b->blocks, **before; block; block = before) before = *block, free(block);
}

static void *take_room(args_builder *b, size_t size) {
    enum { ALIGNMENT = 16, BLOCK = 1 << 16 };
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (size > b->room) {
        size_t room = size > BLOCK ? size : BLOCK;
        void **block = malloc(ALIGNMENT + room);
        if (!block) return PyErr_NoMemory();
        *block = b->blocks;
        b->blocks = block, b->free = (char *)block + ALIGNMENT, b->room = room;
    }
    b->free += size, b->room -= size;
    return b->free - size;
}

/* With no `entry` of an array to copy it to, the tensor stays where it was borrowed. */
static tern_tensor *add_tensor(args_builder *b, PyObject *value, tern_tensor *entry) {
    operand *o = take_room(b, sizeof *o);
    if (!o || !borrow(value, b->place, &o->borrowed)) return NULL;
    o->borrowed.buffer.device = b->device;
    if (entry) *entry = o->borrowed.tensor;
    o->tensor = entry ? entry : &o->borrowed.tensor;
    if (o->tensor->buffer) o->next = b->operands, b->operands = o;
    return o->tensor;
}

static void *build_tensors(args_builder *b, PyObject *value) {
    if (type_of(value) != &PyList_Type) return add_tensor(b, value, NULL);
    Py_ssize_t count = PyList_Size(value);
    tern_tensor *array = take_room(b, (size_t)count * sizeof *array);
    for (Py_ssize_t i = 0; array && i < count; i++) {
        PyObject *item = PyList_GetItem(value, i);
        if (item == NONE)
            memset(&array[i], 0, sizeof *array);
        else if (!item || !add_tensor(b, item, &array[i]))
            return NULL;
    }
    return array;
}

static bool read_real(PyObject *object, double *value) {
    *value = PyFloat_AsDouble(object);
    return *value != -1 || !PyErr_Occurred();
}

static void *build_floats(args_builder *b, PyObject *list) {
    Py_ssize_t count = PyList_Size(list);
    float *array = count < 0 ? NULL : take_room(b, (size_t)count * sizeof *array);
    for (Py_ssize_t i = 0; array && i < count; i++) {
        PyObject *item = PyList_GetItem(list, i);
        double value;
        if (!item || !read_real(item, &value)) return NULL;
        array[i] = (float)value;
    }
    return array;
}

static void *build_string(const field_table *field, PyObject *value) {
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(value, &size);
    if (!text || strlen(text) == (size_t)size) return (void *)text;
    return PyErr_Format(PyExc_ValueError, "%s holds a null character", field->name);
}

static void *start_struct(args_builder *b, const struct_table *table) {
    size_t size = *(const size_t *)table->defaults;
    void *made = take_room(b, size);
    return made ? memcpy(made, table->defaults, size) : NULL;
}

/* Names in source are interned, so the first loop finds all but those that were put together. */
static const field_table *find_field(const struct_table *table, PyObject *name) {
    for (const field_table *field = table->fields; field->name; field++)
        if (field->key == name) return field;
    for (const field_table *field = table->fields; field->name && !PyErr_Occurred(); field++)
        if (!PyUnicode_Compare(field->key, name)) return field;
    return (void *)PyErr_Format(PyExc_TypeError, "%s has no field %R", table->name, name);
}

static bool set_field(args_builder *b, const struct_table *table, char *args, PyObject *name,
                      PyObject *value);

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the headers nest their structs */
static void *build_struct(args_builder *b, const struct_table *table, PyObject *fields) {
    if (type_of(fields) != &PyDict_Type)
        return PyErr_Format(PyExc_TypeError, "a %s must be a dict of its fields", table->name);
    char *args = start_struct(b, table);
    PyObject *name, *value;
    for (Py_ssize_t at = 0; args && PyDict_Next(fields, &at, &name, &value);)
        if (!set_field(b, table, args, name, value)) return NULL;
    return args;
}

static bool set_int32(const field_table *field, PyObject *value, int32_t *to) {
    int64_t whole;
    if (!read_integer(value, &whole)) return false;
    *to = (int32_t)whole;
    return *to == whole ||
           PyErr_Format(PyExc_ValueError, "%s is %S; expected 32 bits", field->name, value);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool set_field(args_builder *b, const struct_table *table, char *args, PyObject *name,
                      PyObject *value) {
    const field_table *field = find_field(table, name);
    if (!field || value == NONE) return field;
    void *to = args + field->offset;
    double real;
    switch (field->kind) {
    case FIELD_TENSORS: return (*(void **)to = build_tensors(b, value));
    case FIELD_STRUCT: return (*(void **)to = build_struct(b, field->inner, value));
    case FIELD_STRING: return (*(void **)to = build_string(field, value));
    case FIELD_FLOATS: return (*(void **)to = build_floats(b, value));
    case FIELD_FLOAT: return read_real(value, &real) && (*(float *)to = (float)real, true);
    case FIELD_DOUBLE: return read_real(value, to);
    case FIELD_INT32: return set_int32(field, value, to);
    case FIELD_INT64: return read_integer(value, to);
    case FIELD_UINT64: return *(uint64_t *)to = PyLong_AsUnsignedLongLong(value), !PyErr_Occurred();
    case FIELD_UNKNOWN: break;
    }
    return PyErr_Format(PyExc_TypeError, "the binding doesn't know the type of %s's %s",
                        table->name, field->name);
}

void *build_args(args_builder *b, const struct_table *table, PyObject *names,
                 PyObject *const *values) {
    char *args = start_struct(b, table);
    for (Py_ssize_t i = 0, count = names ? PyTuple_Size(names) : 0; args && i < count; i++)
        if (!set_field(b, table, args, PyTuple_GetItem(names, i), values[i])) return NULL;
    return args;
}
