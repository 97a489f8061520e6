#include "models/parallel/nccl.h"

#include <dlfcn.h>
#include <sched.h>
#include <string.h>

#include "models/files/io.h"

LM_NCCL_TYPES(LM_DECLARE_TYPE)
LM_NCCL_CONSTANTS(LM_DECLARE_CONSTANT)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DECLARE(result, symbol, parameters) result(*symbol) parameters;
#define BIND(result, symbol, parameters) \
    nccl->symbol = (result(*) parameters)find(library, #symbol, &missing);
/* NOLINTEND(bugprone-macro-parentheses) */

struct lm_nccl {
    bool is_hip;
    int device_index;
    ncclComm_t communicator;
    DECLARE(int, hipSetDevice, (int))
    DECLARE(int, cuStreamGetCtx, (void *, void **))
    DECLARE(int, cuCtxSetCurrent, (void *))
    LM_NCCL_FUNCTIONS(DECLARE)
};

typedef void (*function)(void);

static function find(void *library, const char *symbol, const char **missing) {
    union {
        void *object;
        function code;
    } found = {library ? dlsym(library, symbol) : NULL};
    if (!found.object) *missing = symbol;
    return found.code;
}

/* The one that Tern has loaded. */
static void *find_driver(bool is_hip) {
    enum { IF_LOADED = RTLD_NOW | RTLD_NOLOAD };
    if (!is_hip) return dlopen("libcuda.so.1", IF_LOADED);
    void *driver = dlopen("libamdhip64.so.7", IF_LOADED);
    return driver ? driver : dlopen("libamdhip64.so.6", IF_LOADED);
}

/* On the loader's path, or beside the driver, as ROCm has it. It stays loaded for good, since its
 * threads and exit handlers would outlive a dlclose. */
static void *open_library(lm_work *work, void *driver, const char *name, const char **reason) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (library) return library;
    *reason = lm_format(work, "%s", dlerror());
    char folder[4096];
    if (!driver || dlinfo(driver, RTLD_DI_ORIGIN, folder)) return NULL;
    return dlopen(lm_path_in(work, folder, name), RTLD_NOW | RTLD_LOCAL);
}

lm_nccl *lm_load_nccl(lm_work *work, const char **reason) {
    tern_device_info info = TERN_DEVICE_INFO_INIT;
    *reason = "NCCL needs cuda, and RCCL hip";
    if (work->status || !lm_ok(work, tern_device_describe(work->device, &info))) return NULL;
    lm_nccl *nccl = lm_allocate(work, 1, sizeof *nccl);
    nccl->is_hip = !strcmp(info.backend, "hip"), nccl->device_index = info.index;
    if (!nccl->is_hip && strcmp(info.backend, "cuda") != 0) return NULL;

    const char *missing = NULL;
    void *library = find_driver(nccl->is_hip);
    if (nccl->is_hip) {
        BIND(int, hipSetDevice, (int))
    } else {
        BIND(int, cuStreamGetCtx, (void *, void **))
        BIND(int, cuCtxSetCurrent, (void *))
    }
    library = open_library(work, library, nccl->is_hip ? "librccl.so.1" : "libnccl.so.2", reason);
    if (!library) return NULL;
    LM_NCCL_FUNCTIONS(BIND)
    if (!missing) return nccl;
    *reason = lm_format(work, "%s or its driver has no %s", lm_nccl_name(nccl), missing);
    return NULL;
}

const char *lm_nccl_name(const lm_nccl *nccl) { return nccl->is_hip ? "RCCL" : "NCCL"; }

static bool check(lm_work *work, const lm_nccl *nccl, const char *verb, ncclResult_t result) {
    if (result != ncclSuccess)
        lm_fail(work, TERN_ERROR_BACKEND, "%s cannot %s: %s; NCCL_DEBUG=WARN tells more",
                lm_nccl_name(nccl), verb, nccl->ncclGetErrorString(result));
    return !work->status;
}

static int make_current(const lm_nccl *nccl, tern_stream *stream) {
    if (nccl->is_hip) return nccl->hipSetDevice(nccl->device_index);
    void *context;
    int error = nccl->cuStreamGetCtx(tern_stream_native(stream), &context);
    return error ? error : nccl->cuCtxSetCurrent(context);
}

static bool enter(lm_work *work, const lm_nccl *nccl) {
    int error = work->status ? 0 : make_current(nccl, work->stream);
    if (error)
        lm_fail(work, TERN_ERROR_BACKEND, "cannot make the device current for %s: error %d",
                lm_nccl_name(nccl), error);
    return !work->status;
}

lm_nccl_id lm_nccl_create_id(lm_work *work, const lm_nccl *nccl) {
    lm_nccl_id id = {0};
    if (enter(work, nccl)) check(work, nccl, "start", nccl->ncclGetUniqueId(&id));
    return id;
}

void lm_nccl_join(lm_work *work, lm_nccl *nccl, const lm_nccl_id *id, int rank, int count) {
    ncclComm_t communicator = NULL;
    if (enter(work, nccl) &&
        check(work, nccl, "connect", nccl->ncclCommInitRank(&communicator, count, *id, rank)))
        nccl->communicator = communicator;
}

/* A broken link leaves the stream busy for ever, and only the communicator knows. */
static void wait_for_sum(lm_work *work, const lm_nccl *nccl) {
    bool is_idle = false;
    while (!work->status && lm_ok(work, tern_stream_poll(work->stream, &is_idle)) && !is_idle) {
        ncclResult_t state = ncclSuccess;
        check(work, nccl, "sum", nccl->ncclCommGetAsyncError(nccl->communicator, &state));
        check(work, nccl, "sum", state);
        sched_yield();
    }
}

void lm_nccl_sum(lm_work *work, const lm_nccl *nccl, const tern_tensor *tensors, int64_t count) {
    if (!enter(work, nccl) || !check(work, nccl, "sum", nccl->ncclGroupStart())) return;
    for (const tern_tensor *t = tensors; t < tensors + count && !work->status; t++) {
        char *values = (char *)tern_buffer_native(t->buffer) + t->offset;
        check(work, nccl, "sum",
              nccl->ncclAllReduce(values, values, (size_t)lm_element_count(t), ncclFloat32, ncclSum,
                                  nccl->communicator, tern_stream_native(work->stream)));
    }
    check(work, nccl, "sum", nccl->ncclGroupEnd());
    wait_for_sum(work, nccl);
}

void lm_nccl_leave(lm_work *work, lm_nccl *nccl) {
    if (!nccl || !nccl->communicator) return;
    if (!make_current(nccl, work->stream))
        check(work, nccl, "disconnect", nccl->ncclCommDestroy(nccl->communicator));
    nccl->communicator = NULL;
}
