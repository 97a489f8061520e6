/* A plan is what a call comes to: some steps and a scratch size. Ops write plans from their
 * arguments and the device's limits, and one executor runs them, now or in a graph. */
#ifndef TERN_API_RUNTIME_PLAN_H
#define TERN_API_RUNTIME_PLAN_H

#include "api/core/tensor.h"
#include "api/runtime/buffer.h"
#include "api/runtime/source.h"
#include "api/runtime/tuning.h"

#include <string.h>

enum { TERN_MAX_VALUE_BYTES = 1024 }; /* the least that an OpenCL device takes */

enum { TERN_MOST_TUNED_PROBLEMS = 8 };

/* A buffer if `size` is 0, else a value. With both, the value is a tern_map_request into the
 * buffer, and the kernel gets the map: scratch has no address yet when a plan is made. */
typedef struct {
    tern_buffer *buffer; /* may be NULL */
    int at, size;
} tern_launch_argument;

/* As the kernel gets it. */
static inline size_t tern_argument_size(tern_launch_argument a) {
    return !a.size ? sizeof(void *) : a.buffer ? sizeof(tern_tensor_map) : (size_t)a.size;
}

typedef struct {
    tern_variant variant;
    void *kernel; /* the backend's, once the variant has been found or compiled */
    int64_t groups;
    int count, value_bytes;
    tern_launch_argument arguments[TERN_MAX_ARGUMENTS];
    _Alignas(16) char values[4096]; /* the most that CUDA takes */
} tern_launch;

/* `buffer` at `offset`, or else `host`. */
typedef struct {
    tern_buffer *buffer;
    size_t offset;
    void *host;
} tern_copy_end;

typedef struct {
    bool is_copy;
    union {
        tern_launch launch;
        struct {
            tern_copy_end to, from;
            size_t size;
        } copy;
    };
} tern_step;

typedef struct {
    const tern_device *device; /* only to check that buffers are its own */
    const tern_limits *limits;
    size_t scratch_bytes;
    int count, capacity; /* the steps' memory is kept from call to call */
    tern_step *steps;
    void *host_room; /* and so is this */
    size_t host_bytes;
    int candidate; /* see tern_stream_set_candidate */
    char candidate_name[96];
    /* The different problems that it has been taken for. Those past the room are only counted. */
    uint64_t problems[TERN_MOST_TUNED_PROBLEMS];
    int problem_count;
    const tern_tuning *tuning; /* or NULL */
} tern_plan;

/* Stand-ins for the buffers that the executor supplies. */
extern tern_buffer tern_scratch_buffer, tern_faults_buffer;

/* For this one a kernel gets a null pointer, unless the buffers that were passed before it are
 * *settled*: nothing that may still be running writes them, so it may read them before
 * tk_await_launches. Only a graph knows that, of buffers that its earlier steps don't have. */
extern tern_buffer tern_settled_buffer;

/* Frees what the plan keeps between calls. */
void tern_release_plan(tern_plan *plan);

/* Memory for a planner to work in, until it asks again; or NULL with the error set. */
void *tern_host_room(tern_plan *plan, size_t bytes);

/* The rank of the schedule that a planner is to take: the stream's candidate, the one that tuning
 * saved, or else 0. `problem` is all that the ranking depends on but the limits, with no pointer
 * and no padding. */
int tern_wanted_rank(tern_plan *plan, const void *problem, size_t size);

/* Appends a step, or returns NULL with the error set. It stays valid until the next is added. */
tern_step *tern_add_step(tern_plan *plan);

/* Appends a launch of the kernel `entry`, which is in the embedded file of that name. */
tern_launch *tern_add_launch(tern_plan *plan, const char *entry, int threads, int64_t groups);

/* Specialises the kernel: its source starts with `#define name value`. `name` must be a literal. */
static inline void tern_define(tern_launch *launch, const char *name, int64_t value) {
    tern_define_in(&launch->variant, name, value);
}

/* One that there is no room for is only counted, and the executor refuses the launch. */
static inline void tern_pass(tern_launch *launch, tern_buffer *buffer, const void *value,
                             size_t size) {
    int at = (launch->value_bytes + 15) & ~15;
    if (size) launch->value_bytes = at + (int)size;
    if (launch->count++ >= TERN_MAX_ARGUMENTS || launch->value_bytes > (int)sizeof launch->values)
        return;
    if (size) memcpy(launch->values + at, value, size);
    launch->arguments[launch->count - 1] = (tern_launch_argument){buffer, at, (int)size};
}

/* These append an argument. A NULL buffer or tensor passes a null pointer. */
static inline void tern_pass_buffer(tern_launch *launch, tern_buffer *buffer) {
    tern_pass(launch, buffer, NULL, 0);
}

static inline void tern_pass_tensor(tern_launch *launch, const tern_tensor *tensor) {
    tern_pass_buffer(launch, tensor ? tensor->buffer : NULL);
}

static inline void tern_pass_value(tern_launch *launch, const void *value, size_t size) {
    tern_pass(launch, NULL, value, size);
}

static inline void tern_pass_map(tern_launch *launch, tern_buffer *buffer,
                                 const tern_map_request *request) {
    tern_pass(launch, buffer, request, sizeof *request);
}

/* A new dense tensor in the plan's scratch. */
tern_tensor tern_add_scratch(tern_plan *plan, tern_dtype dtype, int rank, const int64_t *shape);

static inline int64_t tern_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tern_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t tern_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

#endif
