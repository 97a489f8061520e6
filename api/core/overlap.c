/* Two elements meet where a sum of strides, each taken a bounded number of times, hits a given
 * distance. Largest stride first, ordinary layouts leave one or two choices at each step. */
#include "api/core/overlap.h"

#include "api/core/memory.h"

#include <stdlib.h>

enum { SEARCH_STEPS = 20000 };

typedef struct {
    int64_t stride, most; /* may be taken 0 to `most` times */
} term;

typedef struct {
    term terms[2 * TERN_MAX_RANK + 1]; /* by falling stride */
    int count;
    int64_t reach; /* the largest sum */
} sum;

static void add_term(sum *s, int64_t stride, int64_t most) {
    if (!stride || !most) return;
    s->reach += stride * most;
    int at = 0;
    while (at < s->count && s->terms[at].stride > stride) at++;
    if (at < s->count && s->terms[at].stride == stride) {
        s->terms[at].most += most;
        return;
    }
    for (int i = s->count++; i > at; i--) s->terms[i] = s->terms[i - 1];
    s->terms[at] = (term){stride, most};
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each term */
static bool can_sum(const term *terms, int64_t reach, int64_t goal, int *steps) {
    if (goal <= 0 || goal >= reach) return goal == 0 || goal == reach;
    int64_t others = reach - terms->stride * terms->most, times = goal / terms->stride;
    for (times = times < terms->most ? times : terms->most;
         times >= 0 && goal - times * terms->stride <= others && --*steps > 0; times--)
        if (can_sum(terms + 1, others, goal - times * terms->stride, steps)) return true;
    return false;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    for (int64_t rest; b; a = b, b = rest) rest = a % b;
    return a;
}

/* A long search is most often over strides that all step past the goal, as x[::2] does x[1::4]. */
static bool hits(const sum *s, int64_t goal) {
    int steps = SEARCH_STEPS;
    if (can_sum(s->terms, s->reach, goal, &steps)) return true;
    int64_t divisor = 0, smaller_reach = s->reach;
    for (int i = 0; i < s->count && steps <= 0; i++) {
        divisor = common_divisor(s->terms[i].stride, divisor);
        smaller_reach -= s->terms[i].stride * s->terms[i].most;
        if (goal % divisor > smaller_reach) return false;
    }
    return steps <= 0;
}

static int64_t start_of(const tern_tensor *t) { return (int64_t)(t->buffer->address + t->offset); }

static void add_bytes(sum *s, const tern_tensor *t) {
    int64_t size = (int64_t)tern_dtype_size(t->dtype);
    for (int i = 0; i < t->rank; i++)
        if (t->shape[i] > 1) add_term(s, llabs(t->strides[i]) * size, t->shape[i] - 1);
    add_term(s, 1, size - 1);
}

bool tern_overlaps(const tern_tensor *a, const tern_tensor *b) {
    if (!a->buffer || !b->buffer || !tern_buffers_meet(a->buffer, b->buffer)) return false;
    if (!tern_element_count(a) || !tern_element_count(b)) return false;
    int64_t a_low, a_high, b_low, b_high;
    if (!tern_byte_span(a, &a_low, &a_high) || !tern_byte_span(b, &b_low, &b_high)) return true;
    /* Walk up from a's first byte and down from b's last. */
    int64_t distance = start_of(b) + b_high - 1 - (start_of(a) + a_low);
    sum s;
    s.count = 0, s.reach = 0;
    add_bytes(&s, a);
    add_bytes(&s, b);
    return hits(&s, distance);
}

bool tern_overlaps_itself(const tern_tensor *t) {
    if (!tern_element_count(t)) return false;
    /* Two elements differ most on some axis: by 1 or more there, and either way on smaller ones. */
    for (int i = 0; i < t->rank; i++) {
        if (t->shape[i] == 1) continue;
        int64_t stride = llabs(t->strides[i]), smaller_reach = 0;
        for (int j = 0; j < t->rank; j++)
            if (j != i && t->shape[j] > 1 && llabs(t->strides[j]) <= stride)
                smaller_reach += llabs(t->strides[j]) * (t->shape[j] - 1);
        if (stride > smaller_reach) continue;
        sum s = {0};
        add_term(&s, stride, t->shape[i] - 2);
        for (int j = 0; j < t->rank; j++)
            if (j != i && t->shape[j] > 1 && llabs(t->strides[j]) <= stride)
                add_term(&s, llabs(t->strides[j]), 2 * (t->shape[j] - 1));
        if (hits(&s, smaller_reach - stride)) return true;
    }
    return false;
}

bool tern_same_view(const tern_tensor *a, const tern_tensor *b) {
    if (!a->buffer || !b->buffer || !tern_buffers_meet(a->buffer, b->buffer)) return false;
    if (start_of(a) != start_of(b) || !tern_same_shape(a, b) ||
        tern_dtype_size(a->dtype) != tern_dtype_size(b->dtype))
        return false;
    for (int i = 0; i < a->rank; i++)
        if (a->shape[i] > 1 && a->strides[i] != b->strides[i]) return false;
    return true;
}
