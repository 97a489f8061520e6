#include "bindings/python/native/allocation.h"

#include "api/core/tensor.h"

static PyObject *empty_like, *torch_dtypes[TERN_LAST_DTYPE + 1];

bool start_allocation(PyObject *torch, PyObject *dtypes) {
    PyObject *ours, *theirs;
    for (Py_ssize_t at = 0; PyDict_Next(dtypes, &at, &ours, &theirs);)
        torch_dtypes[PyLong_AsLongLong(ours)] = retained(theirs);
    return (empty_like = PyObject_GetAttrString(torch, "empty_like"));
}

/* More than Tern takes, since an op may see a tensor as fewer axes than it has. */
enum { MOST_AXES = 64 };

typedef struct {
    int rank;
    int64_t shape[MOST_AXES], strides[MOST_AXES];
} layout;

static bool check_rank(Py_ssize_t rank) {
    if (rank <= MOST_AXES) return rank >= 0;
    return PyErr_Format(PyExc_NotImplementedError, "Tern doesn't support %zd axes", rank);
}

static PyObject *allocate(PyObject *empty_strided, const layout *l, PyObject *dtype) {
    PyObject *arguments = PyTuple_New(3), *shape = tuple_of(l->shape, l->rank),
             *strides = tuple_of(l->strides, l->rank);
    if (!arguments || !shape || !strides)
        return Py_DecRef(arguments), Py_DecRef(shape), Py_DecRef(strides), NULL;
    PyTuple_SetItem(arguments, 0, shape);
    PyTuple_SetItem(arguments, 1, strides);
    PyTuple_SetItem(arguments, 2, retained(dtype));
    PyObject *tensor = PyObject_Call(empty_strided, arguments, NULL);
    return Py_DecRef(arguments), tensor;
}

/* PyTorch refuses a shape whose product wraps. */
static void lay_out_by_rows(layout *l) {
    uint64_t stride = 1;
    for (int i = l->rank - 1; i >= 0; i--) {
        l->strides[i] = (int64_t)stride;
        stride *= l->shape[i] ? (uint64_t)l->shape[i] : 1;
    }
}

/* Dense, with its axes in the order of `like`'s. False if that has none. */
static bool lay_out_in_order(layout *l, const int64_t *like) {
    for (int i = 0; i < l->rank; i++) {
        if (!l->shape[i] || (l->shape[i] > 1 && !like[i])) return false;
        l->strides[i] = 1;
        for (int j = 0; j < l->rank; j++) {
            if (j == i || l->shape[j] == 1) continue;
            if (like[j] == like[i] && l->shape[i] > 1) return false;
            if (like[j] < like[i]) l->strides[i] *= l->shape[j];
        }
    }
    return true;
}

PyObject *allocate_bytes(PyObject *empty_strided, size_t size) {
    layout l;
    l.rank = 1, *l.shape = (int64_t)size, *l.strides = 1;
    return allocate(empty_strided, &l, torch_dtypes[TERN_U8]);
}

PyObject *allocate_empty(PyObject *empty_strided, PyObject *const *arguments, Py_ssize_t count) {
    if (!check_count("empty", count, 2, 2) || !check_rank(PyTuple_Size(arguments[0]))) return NULL;
    layout l;
    l.rank = (int)PyTuple_Size(arguments[0]);
    for (int i = 0; i < l.rank; i++)
        if (!read_integer(PyTuple_GetItem(arguments[0], i), &l.shape[i])) return NULL;
    lay_out_by_rows(&l);
    return allocate(empty_strided, &l, arguments[1]);
}

static PyObject *ask_pytorch(PyObject *like, PyObject *dtype) {
    PyObject *arguments = Py_BuildValue("(O)", like),
             *keywords = Py_BuildValue("{sO}", "dtype", dtype);
    PyObject *tensor =
        arguments && keywords ? PyObject_Call(empty_like, arguments, keywords) : NULL;
    return Py_DecRef(arguments), Py_DecRef(keywords), tensor;
}

static PyObject *allocate_like(const char *method, bool keeps_order, PyObject *empty_strided,
                               PyObject *const *arguments, Py_ssize_t count) {
    if (!check_count(method, count, 1, 2)) return NULL;
    PyObject *like = arguments[0], *dtype = count > 1 ? arguments[1] : NONE;
    tern_dl_tensor dl;
    if (!is_tensor(like) || !describe_tensor(like, &dl))
        return PyErr_Format(PyExc_NotImplementedError,
                            "Tern doesn't support %s of a %S with no strided memory", method,
                            type_of(like));
    if (!check_rank(dl.rank)) return NULL;
    layout l;
    for (l.rank = 0; l.rank < dl.rank; l.rank++) l.shape[l.rank] = dl.shape[l.rank];
    if (dtype == NONE) dtype = torch_dtypes[tern_dtype_of_dlpack(&dl)];
    if (!keeps_order) lay_out_by_rows(&l);
    if (!dtype) return PyErr_Format(PyExc_NotImplementedError, "Tern doesn't support that dtype");
    if (keeps_order && !lay_out_in_order(&l, dl.strides)) return ask_pytorch(like, dtype);
    return allocate(empty_strided, &l, dtype);
}

PyObject *allocate_empty_like(PyObject *empty_strided, PyObject *const *arguments,
                              Py_ssize_t count) {
    return allocate_like("empty_like", true, empty_strided, arguments, count);
}

PyObject *allocate_dense_like(PyObject *empty_strided, PyObject *const *arguments,
                              Py_ssize_t count) {
    return allocate_like("dense_like", false, empty_strided, arguments, count);
}
