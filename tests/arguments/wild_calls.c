/* Calls that may or may not be valid. The sanitizers, the stage and the test's time limit judge. */
#include "tests/arguments/tests.h"
#include "tests/arguments/wild.h"

enum { ROUNDS = 12 };

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define EACH_TENSOR(x, a, c) \
    EACH_ARGUMENT(a, c)      \
    for (tern_tensor *x = a->value; x && is_tensor(a); x = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

static argument *any_tensor(call *c) {
    for (;;) {
        argument *a = &c->arguments[pick(c->test, 0, c->count - 1)];
        if (is_tensor(a)) return a;
    }
}

/* Dense in any order of axes. An input may repeat along some, and so be larger than any memory. */
static void lay_out_anew(test_context *t, tern_tensor *x, bool is_output) {
    int one = x->rank ? (int)pick(t, 0, x->rank - 1) : 0, other = chance(t, 70) ? one : x->rank - 1;
    int64_t shape[TERN_MAX_RANK], stored[TERN_MAX_RANK];
    int repeats = is_output ? 0 : (int)ONE_OF(t, 0, 0, 30, 100);
    for (int axis = 0; axis < x->rank; axis++) {
        shape[axis] = x->shape[axis];
        stored[axis == one     ? other
               : axis == other ? one
                               : axis] = chance(t, repeats) ? 1 : shape[axis];
    }
    tern_tensor dense = roomy(x->dtype, x->rank, stored);
    x->buffer = dense.buffer, x->offset = dense.offset;
    for (int axis = 0; axis < x->rank; axis++) {
        int at = axis == one ? other : axis == other ? one : axis;
        x->strides[axis] = stored[at] == shape[axis] ? dense.strides[at] : 0;
    }
}

/* Gives one size another value wherever it stands, so that shapes mostly still agree. */
static void resize(call *c) {
    const tern_tensor *model = any_tensor(c)->value;
    if (!model->rank) return;
    int64_t old = model->shape[pick(c->test, 0, model->rank - 1)], size = wild_size(c->test);
    EACH_TENSOR (x, a, c) {
        bool is_changed = false;
        for (int axis = 0; axis < x->rank; axis++)
            if (x->shape[axis] == old) x->shape[axis] = size, is_changed = true;
        if (is_changed) lay_out_anew(c->test, x, a->traits & OUT);
    }
}

/* Puts a new first axis on the tensors of one rank or more. */
static void add_axis(call *c) {
    int least = ((tern_tensor *)any_tensor(c)->value)->rank;
    int64_t size = chance(c->test, 50) ? pick(c->test, 1, 3) : wild_size(c->test);
    EACH_TENSOR (x, a, c) {
        if (x->rank < least || x->rank == TERN_MAX_RANK) continue;
        memmove(x->shape + 1, x->shape, (size_t)x->rank++ * sizeof size);
        x->shape[0] = size;
        lay_out_anew(c->test, x, a->traits & OUT);
    }
}

static bool is_empty(const tern_tensor *x) {
    for (int axis = 0; axis < x->rank; axis++)
        if (!x->shape[axis]) return true;
    return false;
}

/* What reaches no element may be anything, but that an empty tensor's strides have a limit. */
static void free_the_unused(call *c) {
    test_context *t = c->test;
    EACH_TENSOR (x, a, c) {
        for (int axis = 0; axis < TERN_MAX_RANK; axis++) {
            if (axis >= x->rank) x->shape[axis] = wild_whole(t);
            if (axis >= x->rank || x->shape[axis] == 1)
                x->strides[axis] = wild_whole(t);
            else if (is_empty(x) && x->shape[axis] >= 0)
                x->strides[axis] =
                    wild_whole(t) % ((1LL << 56) / (x->shape[axis] ? x->shape[axis] : 1) + 1);
        }
        if (is_empty(x)) x->offset = (uint64_t)wild_whole(t);
        if (is_empty(x) && chance(t, 50)) x->buffer = NULL;
    }
}

/* A count that is more than its arrays hold is beyond any check. */
static void change_one(call *c) {
    test_context *t = c->test;
    argument *a = &c->arguments[pick(t, 0, c->count - 1)];
    member_kind kind = a->member->kind;
    if (kind == WHOLE)
        set_whole(a, strcmp(a->member->name, "count") != 0 ? wild_whole(t) : pick(t, -1, 1));
    else if (kind == REAL || kind == REALS)
        set_real(a, wild_real(t));
    else if (kind == NESTED || chance(t, 15))
        *(void **)a->slot = NULL;
    else if (chance(t, 10))
        *(tern_tensor *)a->value = *(tern_tensor *)any_tensor(c)->value;
    else
        make_wild(t, a->value);
}

static int64_t counts[TERN_ERROR_OUT_OF_MEMORY + 1];

static void call_wildly(call *valid) {
    for (int round = 0; round < ROUNDS; round++) {
        test_context *t = valid->test;
        call *c = copy_call(t, valid);
        while (chance(t, 20)) add_axis(c);
        for (int64_t left = pick(t, 0, 3); left; left--) resize(c);
        if (chance(t, 50)) free_the_unused(c);
        while (chance(t, 40)) change_one(c);
        tern_status status = make_call(c);
        if (status && status != TERN_ERROR_INVALID_ARGUMENT && status != TERN_ERROR_OUT_OF_MEMORY)
            FAIL_CALL("%s: %s", tern_status_name(status), tern_last_error());
        counts[status]++;
    }
}

TEST(wild_calls_are_taken_or_refused) {
    memset(counts, 0, sizeof counts);
    for_each_call(call_wildly);
    if (counts[TERN_OK] * 4 < counts[TERN_ERROR_INVALID_ARGUMENT])
        FAIL("too few wild calls get past the checks to try the planners");
}

static void call_with_unused_fields_wild(call *c) {
    free_the_unused(c);
    if (make_call(c)) FAIL_CALL("%s", tern_last_error());
}

TEST(strides_that_are_never_taken_are_free) { for_each_call(call_with_unused_fields_wild); }

/* b repeats along every other leading axis, so none merges with the next. */
TEST(a_product_of_too_many_launches_is_refused) {
    tern_tensor a = roomy(TERN_F32, SHAPE(150, 150, 150, 150, 3, 5));
    tern_tensor b = roomy(TERN_F32, SHAPE(1, 150, 1, 150, 5, 7));
    tern_tensor out = roomy(TERN_F32, SHAPE(150, 150, 150, 150, 3, 7));
    tern_gemm_args args = TERN_GEMM_ARGS_INIT;
    args.a = &a, args.b = &b, args.out = &out;
    REFUSES(tern_gemm(stage.stream, &args), "would take 22500 launches");
}
