/* A stream, the device memory of all that is built on it, and its first failure. After one, the
 * calls here and in the other headers do nothing and give empty tensors, so that a model needs no
 * error paths: check `status` before trusting a result. */
#ifndef MODELS_WORK_H
#define MODELS_WORK_H

#include <stdbool.h>
#include <tern/tern.h>

typedef struct lm_work {
    tern_device *device; /* these two stay the caller's */
    tern_stream *stream;
    tern_status status;
    char message[1024];

    /* Optional. It hears of each op just before the call, as "gemm" and its arguments. */
    void (*observe)(void *observer, const char *op, const void *args);
    void *observer;

    bool is_preparing;     /* as lm_set_preparing left the stream */
    uint64_t device_bytes; /* taken so far. With no device, tensors are only counted here */
    struct lm_possession *possessions;
    tern_buffer *shared; /* the buffer that small tensors are being cut from */
    uint64_t shared_used;
} lm_work;

/* Frees all that was made with it. */
void lm_free(lm_work *work);

/* For a passing job, whose memory shouldn't last as long as `whole`. Joining frees it, and hands on
 * its failure. */
lm_work lm_branch(const lm_work *whole);
void lm_join(lm_work *whole, lm_work *branch);

/* Notes a Tern call's status, and tells whether all is well so far. */
bool lm_ok(lm_work *work, tern_status status);
__attribute__((format(printf, 3, 4))) void lm_fail(lm_work *work, tern_status status,
                                                   const char *format, ...);

/* Enqueues tern_OP, with a pointer to its arguments. */
#define LM_CALL(work, op, args) \
    (lm_announce(work, #op, args) ? (void)lm_ok(work, tern_##op((work)->stream, args)) : (void)0)
bool lm_announce(lm_work *work, const char *op, const void *args);

/* Zeroed host memory. It ends the process if there is none. */
void *lm_allocate(lm_work *work, int64_t count, size_t size);
/* For a list that is full: a copy with more room, which it notes in `capacity`. */
void *lm_grow(lm_work *work, const void *list, int64_t *capacity, size_t size);

/* Has lm_free call `destroy(thing)`, before it frees what is older. */
void lm_own(lm_work *work, void (*destroy)(void *thing), void *thing);

/* Between true and false, calls only start their kernels compiling, side by side. */
void lm_set_preparing(lm_work *work, bool is_preparing);

tern_device_info lm_describe_device(lm_work *work);

/* Fails, with the sizes, unless the device has that many bytes beyond those taken. */
void lm_check_room(lm_work *work, double bytes);

#define LM_COUNT(array) ((int64_t)(sizeof(array) / sizeof(*(array))))

static inline int64_t lm_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t lm_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t lm_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* A shape, as the two arguments `rank, shape`. */
#define LM_SHAPE(...) \
    (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), (int64_t[]) { __VA_ARGS__ }

/* Dense, and not initialised. */
tern_tensor lm_tensor(lm_work *work, tern_dtype dtype, int rank, const int64_t *shape);

/* A tensor that is left out has no dtype. This gives NULL for it, as ops take it. */
static inline const tern_tensor *lm_given(const tern_tensor *tensor) {
    return tensor->dtype ? tensor : NULL;
}

int64_t lm_element_count(const tern_tensor *tensor);
size_t lm_byte_count(const tern_tensor *tensor);

/* Views. */
tern_tensor lm_sliced(lm_work *work, tern_tensor tensor, int axis, int64_t start, int64_t stop);
tern_tensor lm_selected(lm_work *work, tern_tensor tensor, int axis, int64_t index);
tern_tensor lm_transposed(lm_work *work, tern_tensor tensor, int axis, int other_axis);
tern_tensor lm_reshaped(lm_work *work, tern_tensor tensor, int rank, const int64_t *shape);

/* tern_copy, tern_fill and tern_add. */
void lm_copy(lm_work *work, const tern_tensor *from, const tern_tensor *to);
void lm_fill(lm_work *work, const tern_tensor *out, double value);
void lm_add(lm_work *work, const tern_tensor *a, const tern_tensor *b, const tern_tensor *out);

/* Of a dense tensor. Both wait. */
void lm_upload(lm_work *work, const tern_tensor *tensor, const void *data);
void lm_download(lm_work *work, void *data, const tern_tensor *tensor);

/* This one doesn't, so `data` must stay as it is until the stream has passed the copy. */
void lm_start_upload(lm_work *work, const tern_tensor *tensor, const void *data);

/* For copies that the host needn't wait for. These two last as long as `work`, and are NULL after a
 * failure. */
void *lm_pinned(lm_work *work, size_t size);
tern_event *lm_event(lm_work *work);

#endif
