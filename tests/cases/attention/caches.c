#include "reference/shapes.h"
#include "tests/cases/attention/case.h"

#include <math.h>

void choose_page(test_context *t, attention_case *c) {
    c->page = chance(t, 15) ? c->n.keys
              : t->is_tiny  ? ONE_OF(t, 1, 3, 16)
                            : ONE_OF(t, 1, 3, 8, 16, 16, 48, 128, 256);
    c->n.keys = (c->n.keys + c->page - 1) / c->page * c->page;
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
void append_last_keys(test_context *t, attention_case *c) {
    attention_sizes n = c->n;
    bool rotates = n.width > 1 && chance(t, 60);
    int64_t count = c->args.query_starts || rotates ? n.queries : pick(t, 1, 9);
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
