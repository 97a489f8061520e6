/* A trial is one workload on one device. It owns all that the workload makes, and keeps its first
 * failure. After one, these calls do nothing and give empty tensors, so a workload needs no error
 * paths. To run a workload unchecked:
 *
 *     trial t = {.rig = &rig, .workload = w};
 *     trial_set_up(&t);
 *     trial_call(&t);
 *     if (t.outcome) puts(t.message);
 *     trial_free(&t); */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "bench/harness/rig.h"
#include "bench/workloads/workload.h"
#include "models/work.h"
#include "reference/reference.h"

typedef enum trial_outcome { TRIAL_OK, TRIAL_TOO_LARGE, TRIAL_WRONG, TRIAL_FAILED } trial_outcome;

struct trial {
    rig *rig;
    const workload *workload;
    bool small;
    int64_t bytes;         /* the fewest that must move */
    int64_t flops;         /* of a product; other work counts none */
    bool is_compute_bound; /* so a copy is no ceiling for it */
    trial_outcome outcome;
    char message[2048];

    lm_work work; /* for workloads that are built from models/ */
    /* Optional: a check of its own, after the checked replay. */
    void (*after_replay)(trial *t, const void *state);
    const void *after_replay_state;

    void *state;
    struct possession *possessions;
    double device_bytes;
    int unverified; /* expectations */
    uint32_t seed;
};

/* For the one who runs a trial. */

void trial_set_up(trial *t);
void trial_call(trial *t);
/* Replays the recorded calls once. They must meet each expectation, and leave no NaN in an output.
 */
void trial_replay(trial *t, tern_graph *calls);
/* Keeps the outcome and the counts. */
void trial_free(trial *t);

/* For workloads. */

/* Notes a Tern call's status, and tells whether all is well so far. */
bool trial_ok(trial *t, tern_status status);
/* The same for the status of t->work. */
bool trial_work_is_ok(trial *t);
__attribute__((format(printf, 3, 4))) void trial_fail(trial *t, trial_outcome outcome,
                                                      const char *format, ...);

int64_t trial_parameter(trial *t, const char *name);
bool trial_has(const trial *t, workload_passes pass);

/* Zeroed host memory. */
void *trial_host_memory(trial *t, size_t size);
/* A copy of a variable that lasts as long as the trial. */
#define KEEP(t, variable) trial_keep(t, &(variable), sizeof(variable))
void *trial_keep(trial *t, const void *value, size_t size);
/* Uniform random numbers from 0 to `below` - 1, on the host. */
int64_t *trial_draw(trial *t, int64_t count, int64_t below);

typedef struct tensor_shape {
    int rank;
    int64_t sizes[TERN_MAX_RANK];
} tensor_shape;

#define SHAPE(...) ((tensor_shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR ((tensor_shape){0})

/* Dense tensors. An input is standard normal. An output starts as NaN, and must be written in full.
 */
typedef const tern_tensor *tensor_maker(trial *t, tern_dtype dtype, tensor_shape shape);
tensor_maker trial_input, trial_output;
const tern_tensor *trial_upload(trial *t, tern_dtype dtype, tensor_shape shape, const void *data);

/* Views. As an op's optional argument may be NULL, so may `x`, and then the view is too. */
const tern_tensor *trial_slice(trial *t, const tern_tensor *x, int axis, int64_t start,
                               int64_t stop);
const tern_tensor *trial_select(trial *t, const tern_tensor *x, int axis, int64_t index);
/* Moves an axis to a later place; the others keep their order. */
const tern_tensor *trial_move_axis(trial *t, const tern_tensor *x, int from, int to);

/* Adds to `bytes` the size of each tensor that isn't NULL. */
#define TRIAL_MOVES(t, ...) \
    trial_moves(t, (const tern_tensor *[]){__VA_ARGS__}, COUNT_OF(((const void *[]){__VA_ARGS__})))
void trial_moves(trial *t, const tern_tensor *const *tensors, size_t count);

void trial_expect(trial *t, ref_expectation *expected);
/* Holds what has run to all expectations so far. A failure's message starts with `prefix`. */
void trial_verify(trial *t, const char *prefix);

/* Enqueues tern_OP, or expects what it gives. */
#define CALL(t, op, args) \
    ((t)->outcome ? (void)0 : (void)trial_ok(t, tern_##op((t)->rig->stream, args)))
#define EXPECT(t, op, args) \
    ((t)->outcome ? (void)0 : trial_expect(t, ref_expect_##op((t)->rig->stream, args)))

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
const tern_tensor *trial_columns(trial *t, const tern_tensor *matrix, window columns);

#endif
