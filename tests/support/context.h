/* One test case's tensors, and the check of a call on them. */
#ifndef TERN_TESTS_SUPPORT_CONTEXT_H
#define TERN_TESTS_SUPPORT_CONTEXT_H

#include "reference/expectation.h"
#include "tests/support/expect.h"

/* How new tensors lie in memory. */
typedef enum {
    DENSE,
    PADDED,  /* leading axes in any order, with gaps; rows stay aligned */
    SHIFTED, /* dense, but one element off alignment */
    WILD     /* any order, gaps, reversed axes and any offset */
} layout;

typedef struct test_context {
    tern_stream *stream;
    bool is_dry;  /* plan and compile only */
    bool is_tiny; /* keep to sizes that a simulator can run */
    layout layout;
    const char *fault; /* words of the report of bad device data that checks expect, or NULL */
    const tern_tensor *unordered[2]; /* outputs whose last bits may differ between runs */
    uint64_t random;
    struct test_memory *memory;
    struct test_view *views;
} test_context;

test_context test_begin(tern_stream *stream);
void test_end(test_context *t);

/* A shape, as the two arguments `rank, shape`. */
#define SHAPE(...) \
    (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), (int64_t[]) { __VA_ARGS__ }
#define SCALAR 0, NULL
#define VALUES(...) \
    (const double[]) { __VA_ARGS__ }

/* Tensors live until test_end, between guard bands. A blank one has every bit set: NaN. */
tern_tensor *blank(test_context *t, tern_dtype dtype, int rank, const int64_t *shape);
tern_tensor *blank_like(test_context *t, const tern_tensor *like);
tern_tensor *filled(test_context *t, tern_dtype dtype, int rank, const int64_t *shape,
                    const double *values);
tern_tensor *constant(test_context *t, tern_dtype dtype, int rank, const int64_t *shape,
                      double value);
tern_tensor *normal(test_context *t, tern_dtype dtype, int rank, const int64_t *shape);
tern_tensor *normal_like(test_context *t, const tern_tensor *like);
/* Uniform in [low, high), and whole if the dtype is. */
tern_tensor *uniform(test_context *t, tern_dtype dtype, int rank, const int64_t *shape, double low,
                     double high);

/* Views that live as long. */
tern_tensor *kept(test_context *t, tern_tensor view);
tern_tensor *sliced(test_context *t, const tern_tensor *tensor, int axis, int64_t start,
                    int64_t stop);
tern_tensor *selected(test_context *t, const tern_tensor *tensor, int axis, int64_t index);
tern_tensor *transposed(test_context *t, const tern_tensor *tensor, int axis, int other_axis);
tern_tensor *reshaped(test_context *t, const tern_tensor *tensor, int rank, const int64_t *shape);
tern_tensor *broadcast(test_context *t, const tern_tensor *tensor, int rank, const int64_t *shape);

int64_t element_count(const tern_tensor *tensor);
void set_values(test_context *t, const tern_tensor *tensor, const double *values);
/* Draws the tensor's values as `uniform` does. */
void set_uniform(test_context *t, const tern_tensor *tensor, double low, double high);
void set_element(test_context *t, const tern_tensor *tensor, int64_t i, double value);
/* In row-major order. They live until test_end. */
double *values_of(test_context *t, const tern_tensor *tensor);
double *temporary(test_context *t, int64_t count);
/* NaN expects NaN. */
void expect_values(test_context *t, const tern_tensor *tensor, const double *values,
                   double tolerance);
void expect_constant(test_context *t, const tern_tensor *tensor, double value, double tolerance);

/* Seeded choices. */
void test_seed(test_context *t, uint64_t seed);
int64_t pick(test_context *t, int64_t low, int64_t high); /* both included */
bool chance(test_context *t, int percent);
#define ONE_OF(t, ...) ((int64_t[]){__VA_ARGS__}[pick(t, 0, COUNT(((int64_t[]){__VA_ARGS__})) - 1)])
#define LAST_DTYPE TERN_E5M2
tern_dtype any_float(test_context *t);
tern_dtype any_index(test_context *t);

typedef struct {
    tern_status (*call)(tern_stream *, const void *);
    ref_expectation *(*expect)(tern_stream *, const void *);
} test_op;

/* Runs the call with scratch full of NaN. Its outputs must match the reference, no other byte of
 * the test's memory may change, and a second run must give the same bits, or in the
 * test's `unordered` output be right too. */
void test_check(test_context *t, test_op op, const void *args);

/* For a call too large for test_check: its outputs must match. Frees the expectation. */
void expect_right(ref_expectation *expected);

/* Whether `word` stands in `text`, and not only as a part of a longer name. */
bool has_word(const char *text, const char *word);

/* The call must be refused with a message that names the argument, and write nothing. */
void test_check_refusal(test_context *t, tern_status (*call)(tern_stream *, const void *),
                        const void *args, const char *name);

#endif
