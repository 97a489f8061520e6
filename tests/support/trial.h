/* One test case's tensors, and the check of a call on them. */
#ifndef TERN_TESTS_SUPPORT_TRIAL_H
#define TERN_TESTS_SUPPORT_TRIAL_H

#include "reference/expectation.h"
#include "tests/support/expect.h"

/* How new tensors lie in memory. */
typedef enum {
    DENSE,
    PADDED,  /* leading axes in any order, with gaps; rows stay aligned */
    SHIFTED, /* dense, but one element off alignment */
    WILD     /* any order, gaps, reversed axes and any offset */
} layout;

typedef struct trial {
    tern_stream *stream;
    bool is_dry;  /* plan and compile only */
    bool is_tiny; /* keep to sizes that a simulator can run */
    layout layout;
    const char *fault; /* words of the report of bad device data that checks expect, or NULL */
    const tern_tensor *unordered; /* an output whose last bits may differ between runs, or NULL */
    uint64_t random;
    struct trial_memory *memory;
    struct trial_view *views;
} trial;

trial trial_begin(tern_stream *stream);
void trial_end(trial *t);

/* A shape, as the two arguments `rank, shape`. */
#define SHAPE(...) \
    (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), (int64_t[]) { __VA_ARGS__ }
#define SCALAR 0, NULL
#define VALUES(...) \
    (const double[]) { __VA_ARGS__ }

/* Tensors live until trial_end, between guard bands. A blank one has every bit set: NaN. */
tern_tensor *blank(trial *t, tern_dtype dtype, int rank, const int64_t *shape);
tern_tensor *blank_like(trial *t, const tern_tensor *like);
tern_tensor *filled(trial *t, tern_dtype dtype, int rank, const int64_t *shape,
                    const double *values);
tern_tensor *constant(trial *t, tern_dtype dtype, int rank, const int64_t *shape, double value);
tern_tensor *normal(trial *t, tern_dtype dtype, int rank, const int64_t *shape);
tern_tensor *normal_like(trial *t, const tern_tensor *like);
/* Uniform in [low, high), and whole if the dtype is. */
tern_tensor *uniform(trial *t, tern_dtype dtype, int rank, const int64_t *shape, double low,
                     double high);

/* Views that live as long. */
tern_tensor *kept(trial *t, tern_tensor view);
tern_tensor *sliced(trial *t, const tern_tensor *tensor, int axis, int64_t start, int64_t stop);
tern_tensor *selected(trial *t, const tern_tensor *tensor, int axis, int64_t index);
tern_tensor *transposed(trial *t, const tern_tensor *tensor, int axis, int other_axis);
tern_tensor *reshaped(trial *t, const tern_tensor *tensor, int rank, const int64_t *shape);
tern_tensor *broadcast(trial *t, const tern_tensor *tensor, int rank, const int64_t *shape);

int64_t element_count(const tern_tensor *tensor);
void set_values(trial *t, const tern_tensor *tensor, const double *values);
/* Draws the tensor's values as `uniform` does. */
void set_uniform(trial *t, const tern_tensor *tensor, double low, double high);
void set_element(trial *t, const tern_tensor *tensor, int64_t i, double value);
/* In row-major order. They live until trial_end. */
double *values_of(trial *t, const tern_tensor *tensor);
double *temporary(trial *t, int64_t count);
/* NaN expects NaN. */
void expect_values(trial *t, const tern_tensor *tensor, const double *values, double tolerance);
void expect_constant(trial *t, const tern_tensor *tensor, double value, double tolerance);

/* Seeded choices. */
void trial_seed(trial *t, uint64_t seed);
int64_t pick(trial *t, int64_t low, int64_t high); /* both included */
bool chance(trial *t, int percent);
#define ONE_OF(t, ...) ((int64_t[]){__VA_ARGS__}[pick(t, 0, COUNT(((int64_t[]){__VA_ARGS__})) - 1)])
#define LAST_DTYPE TERN_U8
tern_dtype any_float(trial *t);
tern_dtype any_index(trial *t);

typedef struct {
    tern_status (*call)(tern_stream *, const void *);
    ref_expectation *(*expect)(tern_stream *, const void *);
} trial_op;

/* Runs the call with scratch full of NaN. Its outputs must match the reference, no other byte of
 * the trial's memory may change, and a second run must give the same bits, or in the
 * trial's `unordered` output be right too. */
void trial_check(trial *t, trial_op op, const void *args);

/* For a call too large for trial_check: its outputs must match. Frees the expectation. */
void expect_right(ref_expectation *expected);

/* Whether `word` stands in `text`, and not only as a part of a longer name. */
bool has_word(const char *text, const char *word);

/* The call must be refused with a message that names the argument, and write nothing. */
void trial_check_refusal(trial *t, tern_status (*call)(tern_stream *, const void *),
                         const void *args, const char *name);

#endif
