/* Valid calls with one thing wrong. Each must be refused by that argument's name. */
#include "tests/arguments/tests.h"
#include "tests/support/memory.h"

#include <math.h>

/* No case has an axis as long, so it neither matches nor broadcasts. */
enum { ODD_SIZE = 1000003 };

/* `a` may be NULL, for any message. */
static void expect_refusal(const call *c, const argument *a, const char *how) {
    const char *name = a ? a->member->name : "an argument";
    tern_status status = make_call(c);
    if (status != TERN_ERROR_INVALID_ARGUMENT)
        FAIL_CALL("%s gave %s for %s (%s)", c->op->name, tern_status_name(status), name, how);
    if (a && !has_word(tern_last_error(), name))
        FAIL_CALL("\"%s\" doesn't name %s (%s)", tern_last_error(), name, how);
}

/* Makes `change` to the copy `t` of the tensor, in a call that must then be refused. */
#define SPOIL_AS(named, change)            \
    do {                                   \
        tern_tensor t = sound;             \
        change;                            \
        *(tern_tensor *)a->value = t;      \
        expect_refusal(c, named, #change); \
        *(tern_tensor *)a->value = sound;  \
    } while (0)
#define SPOIL(change) SPOIL_AS(a, change)

static tern_tensor as_dtype(const tern_tensor *t, tern_dtype dtype) {
    return roomy(dtype, t->rank, t->shape);
}

/* The same tensor with more axes of size 1 in front. */
static tern_tensor of_top_rank(const tern_tensor *t) {
    int64_t shape[TERN_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    memcpy(shape + TERN_MAX_RANK - t->rank, t->shape, (size_t)t->rank * sizeof *shape);
    return roomy(t->dtype, TERN_MAX_RANK, shape);
}

static tern_tensor with_odd_rows(tern_tensor t) {
    t.rank += !t.rank, t.shape[t.rank - 1] = ODD_SIZE;
    return as_dtype(&t, t.dtype);
}

static bool has_a_like(call *c, const argument *a) {
    EACH_ARGUMENT(other, c)
    if (other != a && !other->is_ignored && other->traits & a->traits & ALIKE) return true;
    return false;
}

static void spoil_dtype(call *c, const argument *a, const tern_tensor sound) {
    SPOIL(t.dtype = (tern_dtype)ONE_OF(c->test, 0, LAST_DTYPE + 1, 32, -1, INT32_MAX, INT32_MIN));
    unsigned allowed = has_a_like(c, a) ? 1u << sound.dtype : a->traits;
    if (has_a_like(c, a) && allowed & FP8) allowed = FP8; /* its two kinds mix */
    for (tern_dtype dtype = TERN_F32; dtype <= LAST_DTYPE; dtype++)
        if (!(allowed >> dtype & 1)) SPOIL(t = as_dtype(&t, dtype));
}

static void spoil_shape(call *c, const argument *a, const tern_tensor sound) {
    test_context *r = c->test;
    int axis = (int)pick(r, 0, sound.rank ? sound.rank - 1 : 0);
    SPOIL(t.rank = (int)ONE_OF(r, -1, TERN_MAX_RANK + 1, INT32_MAX, INT32_MIN));
    SPOIL((t.rank += !t.rank, t.shape[axis] = ONE_OF(r, -1, -ODD_SIZE, INT64_MIN)));
    SPOIL((t.rank += !t.rank, t.shape[axis] = ONE_OF(r, (1LL << 56) + 1, INT64_MAX),
           t.strides[axis] = 0));
    SPOIL((t = of_top_rank(&t), t.shape[0] = t.shape[1] = 1LL << 32)); /* wraps to no elements */
    SPOIL(
        (t.rank += !t.rank, t.shape[axis] = 0, t.strides[axis] = ONE_OF(r, INT64_MIN, 1LL << 57)));
    if (a->traits & FREE) return;
    const argument *blamed = a->traits & LEADS ? NULL : a;
    SPOIL_AS(blamed, t = with_odd_rows(t));
    if (!(a->traits & SINGLE)) SPOIL_AS(blamed, t = of_top_rank(&t));
}

/* The distance in bytes from element zero to the lowest element, or to the highest. */
static uint64_t reach(const tern_tensor *t, bool is_upward) {
    int64_t elements = 0;
    for (int axis = 0; axis < t->rank; axis++)
        if ((t->strides[axis] > 0) == is_upward)
            elements += llabs(t->strides[axis]) * (t->shape[axis] - 1);
    return (uint64_t)elements * tern_dtype_size(t->dtype);
}

/* An axis of 2 or more, or -1. */
static int any_long_axis(test_context *r, const tern_tensor *t) {
    if (element_count(t) < 2) return -1;
    for (;;) {
        int axis = (int)pick(r, 0, t->rank - 1);
        if (t->shape[axis] > 1) return axis;
    }
}

static void spoil_memory(call *c, const argument *a, const tern_tensor sound) {
    test_context *r = c->test;
    uint64_t size = tern_dtype_size(sound.dtype), room = tern_buffer_size(sound.buffer);
    SPOIL(t.buffer = NULL);
    SPOIL(t.buffer = stage.foreign);
    SPOIL(t.buffer = stage.pinned);
    if (size > 1) SPOIL(t.offset += (uint64_t)pick(r, 1, (int64_t)size - 1));
    SPOIL(t.offset = room / size * size - reach(&t, true)); /* the last element is just outside */
    SPOIL(t.offset = reach(&t, false) - size);              /* and the first */
    SPOIL(t.offset += 1ULL << pick(r, 56, 63));
    if (a->traits & OUT) SPOIL(t.buffer = stage.read_only);

    int axis = any_long_axis(r, &sound), other = any_long_axis(r, &sound);
    if (axis < 0) return;
    SPOIL(t.strides[axis] =
              ONE_OF(r, INT64_MAX, INT64_MIN, -(1LL << 62), (int64_t)room, -(int64_t)room));
    SPOIL(t.strides[axis] += 1LL << pick(r, 60, 62)); /* may wrap to what it was, in bytes */
    if (!(a->traits & OUT)) return;
    SPOIL((t = as_dtype(&t, t.dtype), t.strides[axis] = other == axis ? 0 : -t.strides[other]));
}

/* The output's last element is made the other's first, and then all of it the other. */
static void spoil_by_overlap(call *c, const argument *a, const argument *other) {
    tern_tensor sound = *(tern_tensor *)a->value, *victim = other->value, was = *victim;
    if (!element_count(&sound) || !element_count(victim)) return;
    bool may_share = a->traits & other->traits & PLACES && !(other->traits & OUT);
    *victim = as_dtype(victim, victim->dtype);
    if (!may_share || element_count(&sound) > 1) {
        SPOIL((t = as_dtype(&t, t.dtype), t.buffer = victim->buffer, t.offset -= reach(&t, true)));
        if (!has_word(tern_last_error(), other->member->name))
            FAIL_CALL("\"%s\" doesn't name %s", tern_last_error(), other->member->name);
    }
    if (!may_share) SPOIL((t = as_dtype(&t, t.dtype), t.buffer = victim->buffer));
    *victim = was;
}

static void spoil_tensor(call *c, const argument *a) {
    const tern_tensor sound = *(tern_tensor *)a->value;
    SPOIL(t.reserved[pick(c->test, 0, COUNT(t.reserved) - 1)] = 1ULL << pick(c->test, 0, 63));
    spoil_dtype(c, a, sound);
    spoil_shape(c, a, sound);
    if (element_count(&sound)) spoil_memory(c, a, sound);
    if (!(a->traits & OUT)) return;
    EACH_ARGUMENT(other, c)
    if (other != a && is_tensor(other) && !other->is_ignored &&
        (c->count < 40 || chance(c->test, 10)))
        spoil_by_overlap(c, a, other);
}

static void spoil_real(const call *c, const argument *a) {
    double low = a->member->low, high = a->member->high;
    bool is_float = a->size == sizeof(float);
    const double values[] = {
        NAN, -INFINITY, INFINITY,
        is_float ? nextafterf((float)low, -INFINITY) : nextafter(low, -INFINITY),
        is_float ? nextafterf((float)high, INFINITY) : nextafter(high, INFINITY)};
    for (int i = 0; i < COUNT(values) && !isnan(low); i++)
        if (!(values[i] >= low && values[i] <= high))
            set_real(a, values[i]), expect_refusal(c, a, "out of range");
}

static void spoil_whole(const call *c, const argument *a) {
    int64_t most = a->size == sizeof most ? INT64_MAX : INT32_MAX;
    if (isfinite(a->member->low)) {
        set_whole(a, (int64_t)a->member->low - 1), expect_refusal(c, a, "just too small");
        set_whole(a, -most - 1), expect_refusal(c, a, "far too small");
    }
    if (isfinite(a->member->high)) {
        set_whole(a, (int64_t)a->member->high + 1), expect_refusal(c, a, "just too large");
        set_whole(a, most), expect_refusal(c, a, "far too large");
    }
}

static void spoil_size(const call *c, const argument *a) {
    size_t *size = a->value;
    const size_t sizes[] = {0, 4, a->size - 4, a->size + 1, a->size + 8, SIZE_MAX - 7, SIZE_MAX};
    for (int i = 0; i < COUNT(sizes); i++) *size = sizes[i], expect_refusal(c, a, "a wrong size");
    *size = a->size;
}

static void spoil(call *c, const argument *a) {
    member_kind kind = a->member->kind;
    char was[8];
    if (kind == TENSOR || kind == TENSORS || kind == NESTED) {
        memcpy(was, a->slot, sizeof(void *));
        *(void **)a->slot = NULL;
        if (!(a->traits & OPTIONAL)) expect_refusal(c, a, "NULL");
        memcpy(a->slot, was, sizeof(void *));
        kind == NESTED ? spoil_size(c, a) : spoil_tensor(c, a);
    } else {
        memcpy(was, a->value, a->size);
        kind == WHOLE ? spoil_whole(c, a) : spoil_real(c, a);
        memcpy(a->value, was, a->size);
    }
}

/* For each op, a bit for each of its own members that has been spoiled. */
static uint64_t reached[64];

static void spoil_each_argument(call *c) {
    const member args = {.name = "args"};
    spoil_size(c, &(argument){&args, .value = c->args, .size = c->op->layout->size});
    EACH_ARGUMENT(a, c) {
        if (a->is_ignored || (a->member->kind == TENSORS && c->count >= 40 && chance(c->test, 80)))
            continue;
        spoil(c, a);
        for (int i = 0; c->op->layout->members[i].name; i++)
            reached[c->op - ops] |= (uint64_t)(&c->op->layout->members[i] == a->member) << i;
    }
    if (make_call(c)) FAIL_CALL("once mended, %s", tern_last_error());
}

TEST(spoiled_calls_are_refused_by_name) {
    for_each_call(spoil_each_argument);
    /* RMSNorm has no mean. */
    for (const op *o = ops; o->name; o++)
        for (int i = 0; o->layout->members[i].name; i++) {
            const char *name = o->layout->members[i].name;
            if (!(reached[o - ops] >> i & 1) && !(strstr(o->name, "rms") && !strcmp(name, "mean")))
                FAIL("no case gave %s its %s", o->name, name);
        }
}

/* A struct that stops at `size` must do what a whole one does that has defaults from there on. */
static void cut_short(call *c, void **pointer, const args_layout *layout) {
    void *whole = *pointer;
    for (size_t size = sizeof size; size < layout->size; size += sizeof size) {
        char *filled_in = test_allocate(c->test, layout->size), *cut = test_allocate(c->test, size);
        memcpy(memcpy(filled_in, layout->defaults, layout->size), whole, size);
        memcpy(memcpy(cut, whole, size), &size, sizeof size);

        *pointer = filled_in, stage.digest = 0;
        tern_status expected = make_call(c);
        uint64_t digest = stage.digest;
        *pointer = cut, stage.digest = 0;
        if (make_call(c) != expected || stage.digest != digest)
            FAIL_CALL("%s takes a struct of %zu bytes otherwise than its defaults", c->op->name,
                      size);
    }
    *pointer = whole;
}

static void cut_each_struct(call *c) {
    cut_short(c, &c->args, c->op->layout);
    EACH_ARGUMENT(a, c)
    if (a->member->kind == NESTED) cut_short(c, a->slot, a->member->nested);
}

TEST(short_structs_take_defaults) { for_each_call(cut_each_struct); }

static bool is_zero(const void *value, size_t size) { return !memcmp(value, &(uint64_t){0}, size); }

static void leave_out_each_default(call *c, char *args, const args_layout *layout) {
    const member *mark = layout->members;
    while (mark->name && strcmp(mark->name, "has_defaults") != 0) mark++;
    EACH_ARGUMENT(a, c) {
        if (a->slot != args + a->member->offset || a->member == mark || a->is_ignored ||
            is_zero((const char *)layout->defaults + a->member->offset, a->member->size))
            continue;
        if (!mark->name) FAIL_CALL("%s has a default, and its struct no mark", a->member->name);
        char *was = memcpy(test_allocate(c->test, layout->size), args, layout->size);
        memset(args + mark->offset, 0, mark->size);
        /* The message names the first that is left out. */
        if (!make_call(c)) memset(a->slot, 0, a->size), expect_refusal(c, a, "left out");
        memcpy(args, was, layout->size);
    }
}

static void leave_out_defaults(call *c) {
    leave_out_each_default(c, c->args, c->op->layout);
    EACH_ARGUMENT(a, c)
    if (a->member->kind == NESTED) leave_out_each_default(c, a->value, a->member->nested);
}

TEST(structs_made_without_init_take_no_zero_for_a_default) { for_each_call(leave_out_defaults); }
