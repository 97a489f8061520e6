#include "bindings/python/native/eager.h"

#include "bindings/python/native/keys.h"
#include "bindings/python/native/tensors.h"

enum { MOST_PARAMETERS = 64, NOWHERE = ELSEWHERE - 1 };

typedef struct {
    PyMethodDef method;
    PyObject *parts; /* keeps these, and the method's name, alive */
    PyObject *body, *record, *pick, *dispatch;
    PyObject *extras[2]; /* the last arguments of `body`, and of `record` */
    Py_ssize_t count;
    uint32_t dtypes[MOST_PARAMETERS]; /* a bit for each that a tensor may have. 0 for an option */
} op;

/* What a call's tensors have shown so far. */
typedef struct {
    int place;
    bool requires_grad; /* one of them */
} survey;

/* The fields of _devices.py's Device. */
enum { CURRENT_PLACE, CURRENT_STREAM, STREAMS, RUN_SELECTED };

static PyTypeObject *op_class, *tensor_class, *parameter_class;
static PyObject *all_devices, *get_dynamo_callback, *forward_ad_globals, *is_grad_enabled;
static PyObject *requires_grad_name, *level_name, *no_extras;

static PyObject *attribute(PyObject *object, const char *outer, const char *inner) {
    PyObject *between = PyObject_GetAttrString(object, outer);
    PyObject *found = between ? PyObject_GetAttrString(between, inner) : NULL;
    return Py_DecRef(between), found;
}

bool start_eager(PyObject *torch, PyObject *devices, PyObject *dynamo_callback,
                 PyObject *forward_ad) {
    all_devices = retained(devices), get_dynamo_callback = retained(dynamo_callback);
    forward_ad_globals = retained(forward_ad);
    return (tensor_class = (PyTypeObject *)PyObject_GetAttrString(torch, "Tensor")) &&
           (parameter_class = (PyTypeObject *)attribute(torch, "nn", "Parameter")) &&
           (level_name = PyUnicode_InternFromString("_current_level")) &&
           (is_grad_enabled = PyObject_GetAttrString(torch, "is_grad_enabled")) &&
           (requires_grad_name = PyUnicode_InternFromString("requires_grad")) &&
           (no_extras = PyTuple_New(0)) &&
           (op_class = make_type("tern.Op", sizeof(op), NULL, NULL));
}

/* Takes over `result`. An exception gives true, and stays set. */
static bool is_true(PyObject *result) {
    bool truth = !result || PyObject_IsTrue(result);
    return Py_DecRef(result), truth;
}

/* While Dynamo watches for frames it would trace the body, and forward mode has no key. */
static bool is_at_rest(void) {
    if (thread_needs_dispatcher() || is_true(PyObject_CallNoArgs(get_dynamo_callback)))
        return false;
    PyObject *level = PyObject_GetItem(forward_ad_globals, level_name);
    bool has_no_level = level && PyLong_AsLongLong(level) < 0;
    return Py_DecRef(level), has_no_level;
}

/* In a list, a tensor with the keys of the one before is as plain. Reading each twice would be a
 * sixth of AdamW's step, and the call still refuses a wrong dtype or device. */
static bool is_plain(PyObject *x, uint32_t dtypes, uint64_t *keys_before, survey *s) {
    if (x == NONE) return true;
    PyTypeObject *type = type_of(x);
    if (type != tensor_class && type != parameter_class) return false;
    if (keys_of(x) != *keys_before) {
        tern_dl_tensor dl;
        if (keys_need_dispatcher(*keys_before = keys_of(x)) || !describe_tensor(x, &dl))
            return false;
        if (s->place == NOWHERE) s->place = place_of(&dl);
        if (!(dtypes >> tern_dtype_of_dlpack(&dl) & 1) || place_of(&dl) != s->place) return false;
    }
    return s->requires_grad ||
           !(s->requires_grad = is_true(PyObject_GetAttr(x, requires_grad_name))) ||
           !PyErr_Occurred();
}

static bool are_plain(const op *o, PyObject *arguments, survey *s) {
    for (Py_ssize_t i = 0; i < o->count; i++) {
        if (!o->dtypes[i]) continue;
        PyObject *x = PyTuple_GetItem(arguments, i);
        bool is_list = x != NONE && type_of(x) == &PyList_Type;
        uint64_t keys = 0;
        for (Py_ssize_t j = 0; j < (is_list ? PyList_Size(x) : 1); j++)
            if (!is_plain(is_list ? PyList_GetItem(x, j) : x, o->dtypes[i], &keys, s)) return false;
    }
    return s->place >= ON_CPU;
}

/* Takes over `first`. */
static PyObject *call_joined(PyObject *function, PyObject *first, PyObject *middle,
                             PyObject *last) {
    Py_ssize_t count = PyTuple_Size(middle), total = count + PyTuple_Size(last);
    PyObject *all = first ? PyTuple_New(1 + total) : NULL;
    if (!all) return Py_DecRef(first), NULL;
    PyTuple_SetItem(all, 0, first);
    for (Py_ssize_t i = 0; i < total; i++)
        PyTuple_SetItem(
            all, 1 + i,
            retained(i < count ? PyTuple_GetItem(middle, i) : PyTuple_GetItem(last, i - count)));
    PyObject *result = PyObject_Call(function, all, NULL);
    return Py_DecRef(all), result;
}

/* In a dictionary that makes what it lacks. */
static PyObject *entry_of(PyObject *table, PyObject *key) {
    PyObject *found = PyDict_GetItem(table, key);
    return found ? retained(found) : PyObject_GetItem(table, key);
}

static PyObject *current_stream(PyObject *device, PyObject *place) {
    PyObject *native =
        PyObject_CallFunctionObjArgs(PyTuple_GetItem(device, CURRENT_STREAM), place, NULL);
    PyObject *stream = native ? entry_of(PyTuple_GetItem(device, STREAMS), native) : NULL;
    return Py_DecRef(native), stream;
}

static PyObject *run(int place, PyObject *function, PyObject *arguments, PyObject *extras) {
    PyObject *key = PyLong_FromLongLong(place), *result = NULL;
    PyObject *device = key ? entry_of(all_devices, key) : NULL;
    PyObject *current = device ? PyObject_CallNoArgs(PyTuple_GetItem(device, CURRENT_PLACE)) : NULL;
    if (current && PyLong_AsLongLong(current) == place)
        result = call_joined(function, current_stream(device, key), arguments, extras);
    else if (current)
        result = call_joined(PyTuple_GetItem(device, RUN_SELECTED), retained(function), arguments,
                             extras);
    Py_DecRef(key), Py_DecRef(device), Py_DecRef(current);
    return result;
}

PyObject *run_at(PyObject *module, PyObject *arguments) {
    (void)module;
    int place;
    PyObject *function, *inner;
    if (!PyArg_ParseTuple(arguments, "iOO!", &place, &function, &PyTuple_Type, &inner)) return NULL;
    return run(place, function, inner, no_extras);
}

static PyObject *call(PyObject *self, PyObject *arguments) {
    const op *o = data_of(self);
    survey s = {NOWHERE, false};
    if (PyTuple_Size(arguments) != o->count || !is_at_rest() || !are_plain(o, arguments, &s))
        return PyErr_Occurred() ? NULL : PyObject_Call(o->dispatch, arguments, NULL);
    if (s.requires_grad && is_true(PyObject_CallNoArgs(is_grad_enabled)))
        return run(s.place, o->record, arguments, o->extras[1]);
    PyObject *outputs = run(s.place, o->body, arguments, o->extras[0]);
    if (!outputs || o->pick == NONE) return outputs;
    PyObject *results = PyObject_GetItem(outputs, o->pick);
    return Py_DecRef(outputs), results;
}

static bool read_op(op *o, PyObject *parts) {
    PyObject *dtypes;
    o->method = (PyMethodDef){.ml_meth = call, .ml_flags = METH_VARARGS};
    if (!PyArg_ParseTuple(parts, "sO!OO(O!O!)OO", &o->method.ml_name, &PyTuple_Type, &dtypes,
                          &o->body, &o->record, &PyTuple_Type, &o->extras[0], &PyTuple_Type,
                          &o->extras[1], &o->pick, &o->dispatch))
        return false;
    if ((o->count = PyTuple_Size(dtypes)) > MOST_PARAMETERS)
        return PyErr_Format(PyExc_TypeError, "an op has at most %d parameters", MOST_PARAMETERS);
    for (Py_ssize_t i = 0; i < o->count; i++) {
        int64_t bits;
        if (!read_integer(PyTuple_GetItem(dtypes, i), &bits)) return false;
        o->dtypes[i] = (uint32_t)bits;
    }
    o->parts = retained(parts);
    return true;
}

/* The function reads its method until it is gone, and so the op is kept for good. */
PyObject *make_op(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *object = PyType_GenericAlloc(op_class, 0);
    if (!object || !read_op(data_of(object), arguments)) return Py_DecRef(object), NULL;
    return PyCMethod_New(&((op *)data_of(object))->method, object, NULL, NULL);
}
