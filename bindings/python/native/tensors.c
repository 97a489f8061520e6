#include "bindings/python/native/tensors.h"

#include "api/core/tensor.h"

#include <string.h>

/* DLPackExchangeAPI, of DLPack 1.3. */
typedef struct {
    uint32_t major, minor;
    void *previous, *allocate, *export_managed, *import_managed;
    int (*describe)(void *object, void *dl_tensor);
} exchange_table;

typedef struct {
    borrowed_tensor borrowed;
    PyObject *base;
} view;

static const exchange_table *exchange;
static PyTypeObject *tensor_class, *view_class;
static PyObject *refuse_tensor, *reshape_name;

static void destroy_view(PyObject *object) {
    Py_DecRef(((view *)data_of(object))->base);
    free_object(object);
}

bool start_tensors(PyObject *torch, PyObject *refuse) {
    if (!(tensor_class = (PyTypeObject *)PyObject_GetAttrString(torch, "Tensor"))) return false;
    PyObject *capsule =
        PyObject_GetAttrString((PyObject *)tensor_class, "__dlpack_c_exchange_api__");
    exchange = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_DecRef(capsule);
    while (exchange && exchange->major > 1 && exchange->previous) exchange = exchange->previous;
    refuse_tensor = retained(refuse);
    return exchange && (reshape_name = PyUnicode_InternFromString("reshape")) &&
           (view_class = make_type("tern.View", sizeof(view), NULL, destroy_view));
}

bool is_tensor(PyObject *object) { return PyType_IsSubtype(type_of(object), tensor_class); }

bool describe_tensor(PyObject *tensor, tern_dl_tensor *dl) {
    if (exchange->describe(tensor, &dl->data)) return PyErr_Clear(), false;
    for (int i = 0; i < dl->rank && !dl->data; i++)
        if (!dl->shape[i]) return true;
    return dl->data;
}

int place_of(const tern_dl_tensor *dl) {
    bool is_gpu = dl->device_type == TERN_DL_CUDA || dl->device_type == TERN_DL_ROCM;
    return is_gpu ? dl->device_id : dl->device_type == TERN_DL_CPU ? ON_CPU : ELSEWHERE;
}

/* PyTorch has no negative strides, so a buffer starts at the first element. */
static bool borrow_tensor(PyObject *object, borrowed_tensor *into) {
    tern_dl_tensor dl;
    if (!is_tensor(object) || !describe_tensor(object, &dl) || dl.rank > TERN_MAX_RANK)
        return false;
    tern_tensor *t = &into->tensor;
    t->buffer = &into->buffer, t->offset = 0, t->rank = dl.rank;
    memset(t->reserved, 0, sizeof t->reserved);
    if (!(t->dtype = tern_dtype_of_dlpack(&dl))) return false;
    int64_t last = 0;
    for (int i = 0; i < TERN_MAX_RANK; i++) {
        t->shape[i] = i < dl.rank ? dl.shape[i] : 0;
        t->strides[i] = i < dl.rank ? dl.strides[i] : 0;
        last += (t->shape[i] - 1) * t->strides[i];
        if (i < dl.rank && !t->shape[i]) t->buffer = NULL;
    }
    char *start = (char *)dl.data + dl.byte_offset;
    into->buffer = (tern_buffer){.memory.handle = start,
                                 .size = (size_t)(last + 1) << tern_size_shift(t->dtype),
                                 .address = (uintptr_t)start};
    into->place = place_of(&dl);
    return true;
}

/* False with no exception. */
static bool try_to_borrow(PyObject *object, int place, borrowed_tensor *into) {
    if (type_of(object) != view_class) return borrow_tensor(object, into) && into->place == place;
    *into = ((view *)data_of(object))->borrowed;
    if (into->tensor.buffer) into->tensor.buffer = &into->buffer;
    return into->place == place;
}

bool borrow(PyObject *object, int place, borrowed_tensor *into) {
    if (try_to_borrow(object, place, into)) return true;
    Py_DecRef(PyObject_CallFunction(refuse_tensor, "Oi", object, place));
    return false;
}

static bool read_shape(PyObject *tuple, int *rank, int64_t *shape) {
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count > TERN_MAX_RANK)
        PyErr_Format(PyExc_NotImplementedError, "a tensor has %zd axes; Tern takes up to %d", count,
                     TERN_MAX_RANK);
    if (count < 0 || count > TERN_MAX_RANK) return false;
    for (*rank = 0; *rank < count; ++*rank)
        if (!read_integer(PyTuple_GetItem(tuple, *rank), &shape[*rank])) return false;
    return true;
}

PyObject *tuple_of(const int64_t *values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);
        if (!value) return Py_DecRef(tuple), NULL;
        PyTuple_SetItem(tuple, i, value);
    }
    return tuple;
}

static PyObject *make_view(PyObject *base, const borrowed_tensor *borrowed) {
    PyObject *object = PyType_GenericAlloc(view_class, 0);
    if (object) *(view *)data_of(object) = (view){*borrowed, retained(base)};
    return object;
}

/* Where strides can't do it, PyTorch copies. What was written to a copy would be lost. */
static PyObject *reshape_in_pytorch(int place, PyObject *tensor, int rank, const int64_t *shape) {
    PyObject *sizes = tuple_of(shape, rank), *result = NULL;
    PyObject *reshaped =
        sizes ? PyObject_CallMethodObjArgs(tensor, reshape_name, sizes, NULL) : NULL;
    borrowed_tensor b;
    tern_dl_tensor before;
    if (reshaped && borrow(reshaped, place, &b)) {
        b.buffer.is_read_only = !describe_tensor(tensor, &before) ||
                                (char *)before.data + before.byte_offset != b.buffer.memory.handle;
        result = make_view(reshaped, &b);
    }
    Py_DecRef(sizes);
    Py_DecRef(reshaped);
    return result;
}

static PyObject *reshape(int place, PyObject *object, int rank, const int64_t *shape) {
    borrowed_tensor b;
    if (try_to_borrow(object, place, &b) && !tern_tensor_reshape(&b.tensor, rank, shape, &b.tensor))
        return make_view(object, &b);
    if (is_tensor(object)) return reshape_in_pytorch(place, object, rank, shape);
    if (borrow(object, place, &b)) check(TERN_ERROR_INVALID_ARGUMENT);
    return NULL;
}

PyObject *view_rows(int place, PyObject *const *arguments, Py_ssize_t count) {
    if (!check_count("rows", count, 1, 1)) return NULL;
    PyObject *x = arguments[0];
    borrowed_tensor b;
    tern_dl_tensor dl;
    if (!is_tensor(x) || !describe_tensor(x, &dl)) { /* which takes any number of axes */
        if (!borrow(x, place, &b)) return NULL;
        dl.rank = b.tensor.rank, dl.shape = b.tensor.shape;
    }
    if (dl.rank == 2) return retained(x);
    int64_t shape[] = {1, 1};
    for (int i = 0; i < dl.rank; i++) shape[i == dl.rank - 1] *= dl.shape[i];
    return reshape(place, x, 2, shape);
}

PyObject *view_reshaped(int place, PyObject *const *arguments, Py_ssize_t count) {
    int rank;
    int64_t shape[TERN_MAX_RANK];
    if (!check_count("reshaped", count, 2, 2) || !read_shape(arguments[1], &rank, shape))
        return NULL;
    return reshape(place, arguments[0], rank, shape);
}

static bool read_integers(PyObject *const *objects, Py_ssize_t count, int64_t *values) {
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_integer(objects[i], &values[i])) return false;
    return true;
}

PyObject *view_transposed(int place, PyObject *const *arguments, Py_ssize_t count) {
    borrowed_tensor b;
    int64_t axes[] = {-2, -1};
    bool is_made = check_count("transposed", count, 1, 3) && borrow(arguments[0], place, &b) &&
                   read_integers(arguments + 1, count - 1, axes) &&
                   check(tern_tensor_transpose(&b.tensor, (int)axes[0], (int)axes[1], &b.tensor));
    return is_made ? make_view(arguments[0], &b) : NULL;
}

PyObject *view_sliced(int place, PyObject *const *arguments, Py_ssize_t count) {
    borrowed_tensor b;
    int64_t n[3];
    bool is_made = check_count("sliced", count, 4, 4) && borrow(arguments[0], place, &b) &&
                   read_integers(arguments + 1, 3, n) &&
                   check(tern_tensor_slice(&b.tensor, (int)n[0], n[1], n[2], &b.tensor));
    return is_made ? make_view(arguments[0], &b) : NULL;
}
