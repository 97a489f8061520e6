/* A fixture is one workload on one device. It owns all that the workload makes, and keeps its first
 * failure. After one, these calls do nothing and give empty tensors, so a workload needs no error
 * paths. To run a workload unchecked:
 *
 *     fixture fx = {.context = &context, .workload = w};
 *     fixture_set_up(&fx);
 *     fixture_call(&fx);
 *     if (fx.outcome) puts(fx.message);
 *     fixture_free(&fx); */
#ifndef BENCH_FIXTURE_H
#define BENCH_FIXTURE_H

#include "bench/harness/context.h"
#include "bench/workloads/workload.h"
#include "models/work.h"
#include "reference/reference.h"

typedef enum fixture_outcome {
    FIXTURE_OK,
    FIXTURE_TOO_LARGE,
    FIXTURE_WRONG,
    FIXTURE_FAILED
} fixture_outcome;

struct fixture {
    context *context;
    const workload *workload;
    bool small;
    int64_t bytes;         /* the fewest that must move */
    int64_t flops;         /* of a product; other work counts none */
    bool is_compute_bound; /* so a copy is no ceiling for it */
    fixture_outcome outcome;
    char message[2048];

    lm_work work; /* for workloads that are built from models/ */
    /* Optional: a check of its own, after the checked replay. */
    void (*after_replay)(fixture *fx, const void *state);
    const void *after_replay_state;

    void *state;
    struct possession *possessions;
    double device_bytes;
    int unverified; /* expectations */
    uint32_t seed;
};

/* For the one who runs a fixture. */

void fixture_set_up(fixture *fx);
void fixture_call(fixture *fx);
/* Replays the recorded calls once. They must meet each expectation, and leave no NaN in an output.
 */
void fixture_replay(fixture *fx, tern_graph *calls);
/* Keeps the outcome and the counts. */
void fixture_free(fixture *fx);

/* For workloads. */

/* Notes a Tern call's status, and tells whether all is well so far. */
bool fixture_ok(fixture *fx, tern_status status);
/* The same for the status of fx->work. */
bool fixture_work_is_ok(fixture *fx);
__attribute__((format(printf, 3, 4))) void fixture_fail(fixture *fx, fixture_outcome outcome,
                                                        const char *format, ...);

int64_t fixture_parameter(fixture *fx, const char *name);
bool fixture_has(const fixture *fx, workload_passes pass);

/* Zeroed host memory. */
void *fixture_host_memory(fixture *fx, size_t size);
/* A copy of a variable that lasts as long as the fixture. */
#define KEEP(fx, variable) fixture_keep(fx, &(variable), sizeof(variable))
void *fixture_keep(fixture *fx, const void *value, size_t size);
/* Uniform random numbers from 0 to `below` - 1, on the host. */
int64_t *fixture_random_ids(fixture *fx, int64_t count, int64_t below);

typedef struct tensor_shape {
    int rank;
    int64_t sizes[TERN_MAX_RANK];
} tensor_shape;

#define SHAPE(...) ((tensor_shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR ((tensor_shape){0})

/* Dense tensors. An input is standard normal. An output starts as NaN, and must be written in full.
 */
typedef const tern_tensor *tensor_maker(fixture *fx, tern_dtype dtype, tensor_shape shape);
tensor_maker fixture_input, fixture_output;
const tern_tensor *fixture_upload(fixture *fx, tern_dtype dtype, tensor_shape shape,
                                  const void *data);

/* Views. As an op's optional argument may be NULL, so may `x`, and then the view is too. */
const tern_tensor *fixture_slice(fixture *fx, const tern_tensor *x, int axis, int64_t start,
                                 int64_t stop);
const tern_tensor *fixture_select(fixture *fx, const tern_tensor *x, int axis, int64_t index);
/* Moves an axis to a later place; the others keep their order. */
const tern_tensor *fixture_move_axis(fixture *fx, const tern_tensor *x, int from, int to);

/* Adds to `bytes` the size of each tensor that isn't NULL. */
#define FIXTURE_MOVES(fx, ...)                              \
    fixture_moves(fx, (const tern_tensor *[]){__VA_ARGS__}, \
                  COUNT_OF(((const void *[]){__VA_ARGS__})))
void fixture_moves(fixture *fx, const tern_tensor *const *tensors, size_t count);

void fixture_expect(fixture *fx, ref_expectation *expected);
/* Holds what has run to all expectations so far. A failure's message starts with `prefix`. */
void fixture_verify(fixture *fx, const char *prefix);

/* Enqueues tern_OP, or expects what it gives. */
#define CALL(fx, op, args) \
    ((fx)->outcome ? (void)0 : (void)fixture_ok(fx, tern_##op((fx)->context->stream, args)))
#define EXPECT(fx, op, args) \
    ((fx)->outcome ? (void)0 : fixture_expect(fx, ref_expect_##op((fx)->context->stream, args)))

/* The reference is slow, so it checks windows: the first, middle and last few of `length` rows. */
enum { WINDOW_COUNT = 3 };
typedef struct window {
    int64_t start, stop;
} window;
window window_of(int which, int64_t length, int64_t elements_per_row);
window window_of_size(int which, int64_t length, int64_t size);

/* Columns lie too far apart to download one by one. This is a dense copy of them, which is made now
 * and again after the checked replay, so it can stand for an input or an output. NULL gives NULL.
 */
const tern_tensor *fixture_columns(fixture *fx, const tern_tensor *matrix, window columns);

#endif
