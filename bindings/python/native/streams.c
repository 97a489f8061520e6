#include "bindings/python/native/streams.h"

#include "api/runtime/stream.h"
#include "bindings/python/native/allocation.h"
#include "bindings/python/native/copying.h"

#include <stdlib.h>
#include <string.h>
#include <tern/interop.h>

typedef struct {
    tern_stream *handle;
    int place;
    bool copies;
    PyObject *empty_strided;
    atomic_int_fast64_t waited; /* for the device's compilers, as last reported */

    /* Autograd's threads share streams with the caller's. The lock is taken without the GIL, so its
     * holder can take that. It guards the rest, which is of the call in progress. */
    pthread_mutex_t lock;
    PyThreadState *thread;
    PyObject *scratch;
    tern_buffer *copy_scratch;
} stream;

static const char device_name[] = "tern_device";
static PyTypeObject *stream_class;
static PyObject *note_compiling;

static stream *stream_of(PyObject *object) { return data_of(object); }

/* Once freed, it goes only to later work on this stream, and a capture keeps it in its pool. */
static void *scratch_from_pytorch(void *context, size_t size) {
    stream *s = context;
    PyEval_RestoreThread(s->thread);
    tern_dl_tensor dl;
    s->scratch = allocate_bytes(s->empty_strided, size);
    bool is_made = s->scratch && describe_tensor(s->scratch, &dl);
    PyEval_SaveThread();
    return is_made ? (char *)dl.data + dl.byte_offset : NULL;
}

static void *scratch_for_copies(void *context, size_t size) {
    stream *s = context;
    if (tern_buffer_create(s->handle->device, size, &s->copy_scratch)) return NULL;
    return tern_buffer_native(s->copy_scratch);
}

static void release_scratch_for_copies(void *context, void *memory) {
    (void)memory;
    tern_buffer_destroy(((stream *)context)->copy_scratch);
}

/* A refusal means that the stream is being captured. */
static tern_status report_bad_data(tern_stream *handle) {
    if (!tern_stream_may_have_faults(handle)) return TERN_OK;
    tern_status status = tern_stream_poll(handle, &(bool){false});
    return status == TERN_ERROR_INVALID_ARGUMENT ? TERN_OK : status;
}

/* A compile or a full queue can take long, so calls run without the GIL. In a forked child the lock
 * may be held by a thread that is gone, and the library refuses every call anyway. */
static bool enter(stream *s) {
    if (tern_is_forked()) return check(tern_stream_wait(s->handle));
    PyThreadState *thread = PyEval_SaveThread();
    if (!pthread_mutex_lock(&s->lock)) return s->thread = thread, true;
    PyEval_RestoreThread(thread);
    return PyErr_Format(PyExc_NotImplementedError,
                        "Tern doesn't support a call from within another");
}

static PyObject *report_compiling(stream *s) {
    int64_t waited = s->handle->device->kernels.compiler.waited;
    if (waited == s->waited) return retained(NONE);
    s->waited = waited;
    return PyObject_CallFunction(note_compiling, "d", (double)waited * 1e-9);
}

static PyObject *leave(stream *s, tern_status status) {
    PyThreadState *thread = s->thread;
    PyObject *scratch = s->scratch;
    s->scratch = NULL;
    pthread_mutex_unlock(&s->lock);
    PyEval_RestoreThread(thread);
    Py_DecRef(scratch);
    return check(status) ? report_compiling(s) : NULL;
}

static tern_status run(const stream *s, const op_table *op, const void *args, operand *operands) {
    if (s->copies) return run_on_copies(s->handle, op, args, operands);
    TERN_TRY(report_bad_data(s->handle));
    return op->function(s->handle, args);
}

PyObject *call_op(const op_table *op, PyObject *self, PyObject *const *values, Py_ssize_t count,
                  PyObject *names) {
    if (!check_count("an op", count, 0, 0)) return NULL;
    stream *s = stream_of(self);
    args_builder builder;
    begin_args(&builder, s->handle->device, s->place);
    const void *args = build_args(&builder, op->args, names, values);
    PyObject *result = args && enter(s) ? leave(s, run(s, op, args, builder.operands)) : NULL;
    end_args(&builder);
    return result;
}

static PyObject *method_report_bad_data(PyObject *self, PyObject *unused) {
    (void)unused;
    stream *s = stream_of(self);
    return enter(s) ? leave(s, report_bad_data(s->handle)) : NULL;
}

static tern_status prepare(tern_stream *handle) {
    tern_status status = tern_stream_set_preparing(handle, false);
    tern_stream_set_preparing(handle, true);
    return status;
}

/* Makes the stream prepare from now on, once the kernels that it has been asked for are compiled.
 */
static PyObject *method_prepare(PyObject *self, PyObject *unused) {
    (void)unused;
    stream *s = stream_of(self);
    return enter(s) ? leave(s, prepare(s->handle)) : NULL;
}

#define HELPERS(X)                         \
    X(empty, allocate, empty_strided)      \
    X(empty_like, allocate, empty_strided) \
    X(dense_like, allocate, empty_strided) \
    X(rows, view, place)                   \
    X(reshaped, view, place)               \
    X(transposed, view, place)             \
    X(sliced, view, place)

#define DEFINE_METHOD(name, family, field)                                                      \
    static PyObject *method_##name(PyObject *self, PyObject *const *values, Py_ssize_t count) { \
        return family##_##name(stream_of(self)->field, values, count);                          \
    }
HELPERS(DEFINE_METHOD)

#define LIST_METHOD(name, ...) {#name, AS_METHOD(method_##name), METH_FASTCALL, NULL},
static const PyMethodDef own_methods[] = {
    {"report_bad_data", method_report_bad_data, METH_NOARGS, NULL},
    {"prepare", method_prepare, METH_NOARGS, NULL},
    HELPERS(LIST_METHOD){0}};

bool start_streams(PyObject *on_compiling) {
    note_compiling = retained(on_compiling);
    static PyMethodDef *methods; /* which the type points into */
    if (!(methods = malloc((size_t)op_count * sizeof *methods + sizeof own_methods)))
        return PyErr_NoMemory();
    memcpy(methods, op_methods, (size_t)op_count * sizeof *methods);
    memcpy(methods + op_count, own_methods, sizeof own_methods);
    return (stream_class = make_type("tern.Stream", sizeof(stream), methods, NULL));
}

static bool read_path(PyObject *bytes, const char **text) {
    return bytes == NONE || (*text = PyBytes_AsString(bytes));
}

PyObject *open_device(PyObject *module, PyObject *arguments) {
    (void)module;
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    PyObject *cuda_path;
    if (!PyArg_ParseTuple(arguments, "zO", &options.backend, &cuda_path) ||
        !read_path(cuda_path, &options.cuda_path))
        return NULL;
    tern_device *device;
    PyThreadState *thread = PyEval_SaveThread();
    tern_status status = tern_device_open(&options, &device);
    PyEval_RestoreThread(thread);
    return check(status) ? PyCapsule_New(device, device_name, NULL) : NULL;
}

/* One that tells a thread that holds it already, as a finalizer's would within the allocator. */
static void make_lock(pthread_mutex_t *lock) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

static tern_status start_stream(stream *s, tern_device *device, void *native) {
    make_lock(&s->lock);
    if (s->copies) {
        TERN_TRY(tern_stream_create(device, &s->handle));
        return tern_stream_set_scratch_allocator(s->handle, scratch_for_copies,
                                                 release_scratch_for_copies, s);
    }
    TERN_TRY(tern_stream_wrap(device, native, &s->handle));
    return tern_stream_set_scratch_allocator(s->handle, scratch_from_pytorch, NULL, s);
}

PyObject *open_stream(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *empty_strided, *native, *object;
    int place;
    int64_t address = 0;
    tern_device *device;
    if (!PyArg_ParseTuple(arguments, "OiOO", &capsule, &place, &empty_strided, &native) ||
        !(device = PyCapsule_GetPointer(capsule, device_name)) ||
        (native != NONE && !read_integer(native, &address)) ||
        !(object = PyType_GenericAlloc(stream_class, 0)))
        return NULL;
    stream *s = stream_of(object);
    s->place = place, s->copies = native == NONE, s->empty_strided = retained(empty_strided);
    if (check(start_stream(s, device, (void *)(intptr_t)address))) return object;
    return Py_DecRef(empty_strided), Py_DecRef(object), NULL;
}
