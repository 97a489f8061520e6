/* PyTorch's tensors as Tern's, and views of them that cost PyTorch nothing. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_TENSORS_H
#define TERN_BINDINGS_PYTHON_NATIVE_TENSORS_H

#include "api/core/memory.h"
#include "api/runtime/dlpack.h"
#include "bindings/python/native/objects.h"

/* A GPU goes by its index. */
enum { ON_CPU = -1, ELSEWHERE = -2 };

/* tern_buffer_wrap would allocate, and ask the driver about memory whose place PyTorch knows. No
 * call keeps a buffer unless its stream records, so these can lie on the stack. */
typedef struct {
    tern_tensor tensor; /* its buffer is the next field, or NULL if it is empty */
    tern_buffer buffer;
    int place;
} borrowed_tensor;

/* `refuse(object, place)` raises the reason why `object` can't be borrowed at `place`. */
bool start_tensors(PyObject *torch, PyObject *refuse);

bool is_tensor(PyObject *object);

/* Fills `dl` from `data` on, for a torch.Tensor. False, with no exception, if it has no strided
 * memory. */
bool describe_tensor(PyObject *tensor, tern_dl_tensor *dl);
int place_of(const tern_dl_tensor *dl);

/* Takes a tensor or a view that lies at `place`. The object must outlive `into`. */
bool borrow(PyObject *object, int place, borrowed_tensor *into);

PyObject *tuple_of(const int64_t *values, int count);

/* The stream's methods of these names. `arguments` start with a tensor or a view. */
PyObject *view_rows(int place, PyObject *const *arguments, Py_ssize_t count);
PyObject *view_reshaped(int place, PyObject *const *arguments, Py_ssize_t count);
PyObject *view_transposed(int place, PyObject *const *arguments, Py_ssize_t count);
PyObject *view_sliced(int place, PyObject *const *arguments, Py_ssize_t count);

#endif
