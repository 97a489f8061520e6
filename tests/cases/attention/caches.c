#include "reference/shapes.h"
#include "tests/cases/attention/case.h"

#include <math.h>

void choose_page(test_context *t, attention_case *c) {
    c->page = chance(t, 15) ? c->n.keys
              : t->is_tiny  ? ONE_OF(t, 1, 3, 16)
                            : ONE_OF(t, 1, 3, 8, 16, 16, 48, 128, 256);
    c->n.keys = (c->n.keys + c->page - 1) / c->page * c->page;
}

static const tern_tensor *copy_as(test_context *t, tern_dtype dtype, const tern_tensor *x) {
    const tern_tensor *copy = blank(t, dtype, x->rank, x->shape);
    if (!t->is_dry) set_values(t, copy, values_of(t, x));
    return copy;
}

static const tern_tensor *maybe_scale(test_context *t, const attention_case *c) {
    return chance(t, 20) ? NULL : uniform(t, TERN_F32, chance(t, 60), &c->n.groups, 0.3, 1.2);
}

void narrow_to_fp8(test_context *t, attention_case *c) {
    tern_attention_args *a = &c->args;
    tern_dtype dtype = (tern_dtype)ONE_OF(t, TERN_E4M3, TERN_E5M2);
    if (chance(t, 60)) t->layout = DENSE;
    a->k = copy_as(t, dtype, a->k), a->v = copy_as(t, dtype, a->v);
    a->k_scale = maybe_scale(t, c), a->v_scale = maybe_scale(t, c);
}

/* Pages that no sequence has hold NaN, and entries that none needs are out of range. */
static const tern_tensor *pool_of(test_context *t, const attention_case *c, const tern_tensor *x,
                                  const double *table, int64_t pages) {
    attention_sizes n = c->n;
    int64_t width = ref_width(x), each = n.keys / c->page;
    const tern_tensor *pool =
        chance(t, 50)
            ? blank(t, x->dtype, SHAPE(pages, n.groups, c->page, width))
            : transposed(t, blank(t, x->dtype, SHAPE(pages, c->page, n.groups, width)), 1, 2);
    if (t->is_dry) return pool;
    const double *rows = values_of(t, x);
    double *values = values_of(t, pool);
    for (int64_t s = 0; s < c->sequences; s++)
        for (int64_t i = 0; i < n.groups * (int64_t)c->counts[s]; i++) {
            int64_t group = i % n.groups, key = i / n.groups,
                    page = (int64_t)table[s * each + key / c->page];
            /* Packed sequences each take the sample's keys from another place on. */
            int64_t from = c->args.query_starts ? group * n.keys + (key + 7 * s) % n.keys
                                                : (s * n.groups + group) * n.keys + key;
            memcpy(values + ((page * n.groups + group) * c->page + key % c->page) * width,
                   rows + from * width, (size_t)width * sizeof *rows);
        }
    set_values(t, pool, values);
    return pool;
}

void move_to_pages(test_context *t, attention_case *c) {
    int64_t each = c->n.keys / c->page, entries = c->sequences * each,
            pages = entries + pick(t, 0, 3);
    double *table = temporary(t, pages);
    for (int64_t i = 0; i < pages; i++) {
        int64_t other = pick(t, 0, i);
        table[i] = table[other], table[other] = (double)i;
    }
    for (int64_t i = 0; i < entries; i++)
        if ((double)(i % each * c->page) >= c->counts[i / each])
            table[i] = i % 2 ? -1 : (double)pages;
    c->args.k = pool_of(t, c, c->args.k, table, pages),
    c->args.v = pool_of(t, c, c->args.v, table, pages);
    c->args.page_table = filled(t, any_index(t), SHAPE(c->sequences, each), table);
}

static void add_rope(test_context *t, attention_case *c) {
    tern_rope_args *rope = &c->rope;
    *rope = (tern_rope_args)TERN_ROPE_ARGS_INIT;
    rope->rotated = chance(t, 70) ? c->n.width / 2 * 2 : 2 * pick(t, 1, c->n.width / 2);
    rope->pairs = (tern_rope_pairs)pick(t, TERN_ROPE_HALF_SPLIT, TERN_ROPE_ADJACENT);
    if (chance(t, 50))
        rope->frequencies = uniform(t, TERN_F32, SHAPE(rope->rotated / 2), 0, 0.01);
    else
        rope->angles = uniform(t, any_float(t), SHAPE(c->n.keys, rope->rotated / 2), -3, 3);
    if (chance(t, 25))
        rope->positions = uniform(t, any_index(t), SHAPE(c->n.queries), 0, (double)c->n.keys);
    c->args.rope = rope;
}

/* Makes new keys of each sequence's last, if all have enough. */
void append_last_keys(test_context *t, attention_case *c, int64_t most) {
    attention_sizes n = c->n;
    bool rotates = n.width > 1 && chance(t, 60);
    int64_t count = c->args.query_starts || rotates ? n.queries : pick(t, 1, most);
    double before[MOST_SEQUENCES];
    for (int64_t s = 0; s < c->sequences; s++) {
        before[s] =
            c->counts[s] -
            (c->args.query_starts ? c->query_starts[s + 1] - c->query_starts[s] : (double)count);
        if (before[s] < 0) return;
    }
    c->args.key_counts = filled(t, any_index(t), SHAPE(c->sequences), before);
    c->args.new_k = uniform(t, c->args.q->dtype, SHAPE(n.batch, n.groups, count, n.width), -2, 2);
    c->args.new_v =
        uniform(t, c->args.q->dtype, SHAPE(n.batch, n.groups, count, n.value_width), -2, 2);
    if (rotates) add_rope(t, c);
}

/* A step of decoding: one new token for each of a few sequences. */
void random_attention_decode(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    if (chance(t, 70)) t->layout = DENSE;
    attention_case c = {.sequences = pick(t, 1, t->is_tiny ? 2 : MOST_SEQUENCES)};
    int64_t width = t->is_tiny ? 8 : ONE_OF(t, 64, 64, 128, 128, 24, 80, 256),
            groups = pick(t, 1, 2), room = t->is_tiny ? 35 : ONE_OF(t, 40, 300, 700, 1500);
    c.n = (attention_sizes){c.sequences, groups * ONE_OF(t, 1, 3, 4, 7, 8), groups, 1, room, width,
                            width};
    if (chance(t, 75)) choose_page(t, &c);
    tern_attention_args *a = &c.args;
    *a = arranged_attention(t, seed % 2 ? TERN_F16 : TERN_BF16, c.n,
                            (qkv_arrangement)pick(t, HEAD_MAJOR, GROUPED_AXES));
    a->causal = TERN_CAUSAL_BOTTOM_RIGHT;
    for (int64_t s = 0; s < c.sequences; s++)
        c.counts[s] = (double)(chance(t, 20) ? ONE_OF(t, 1, c.n.keys) : pick(t, 1, c.n.keys));
    if (chance(t, 25)) a->window_left = pick(t, 0, c.n.keys);
    if (chance(t, 25)) a->softcap = 3;
    if (chance(t, 25)) a->sinks = uniform(t, any_float(t), SHAPE(c.n.heads), -2, 8);
    /* A few rows' lse would have no plain error to compare with. */
    if (c.sequences * c.n.heads < 16 || chance(t, 50)) a->lse = NULL;
    if (chance(t, 35)) narrow_to_fp8(t, &c);
    if (c.page) move_to_pages(t, &c);
    append_last_keys(t, &c, 1);
    check_attention(t, a);
}
