/* The valid calls that the seeded cases make, as copies that a test may change. */
#ifndef TERN_TESTS_ARGUMENTS_CALLS_H
#define TERN_TESTS_ARGUMENTS_CALLS_H

#include "tests/arguments/stage.h"
#include "tests/arguments/table.h"

/* A member that a call has, or one entry of it if it is an array. */
typedef struct {
    const member *member;
    unsigned traits; /* the member's, in this call */
    void *slot;      /* where the member is */
    void *value;     /* the tensor, number or nested struct */
    size_t size;     /* of that */
    bool is_ignored;
} argument;

enum { MOST_ARGUMENTS = VAST_BUFFERS };

typedef struct {
    test_context *test; /* whose memory it is in, and whose choices a test uses */
    const op *op;
    tern_status (*function)(tern_stream *, const void *);
    void *args;
    int count;
    argument arguments[MOST_ARGUMENTS];
} call;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument */
#define EACH_ARGUMENT(a, c) for (argument *a = (c)->arguments; a < (c)->arguments + (c)->count; a++)

static inline bool is_tensor(const argument *a) { return a->member->kind <= TENSORS; }

/* Sets a number, of whichever width it has. */
void set_real(const argument *a, double value);
void set_whole(const argument *a, int64_t value);

/* It shares no tensor or struct with `original`, and lives as long as the test. */
call *copy_call(test_context *t, const call *original);

static inline tern_status make_call(const call *c) {
    return attempt(c->op->name, c->function, c->args);
}

extern struct seeds { uint64_t first, count; } seeds;

/* Of every family of cases, for each of the seeds. */
void for_each_call(void (*visit)(call *));

/* Fails, saying which case it was. */
#define FAIL_CALL(format, ...) FAIL("%s: " format, current_case(), __VA_ARGS__)
const char *current_case(void);

#endif
