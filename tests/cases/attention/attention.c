#include "reference/shapes.h"
#include "tests/cases/attention/case.h"

#include <math.h>

enum { MOST_TERMS = 40000000, MOST_SCORES = 600000, MOST_ELEMENTS = 800000 };

/* A query's errors come from a few roundings, so with few queries the plain error could be next to
 * nothing by luck. */
enum { FEWEST_QUERIES = 48, FEWEST_TINY_QUERIES = 24 };

static int64_t any_head_size(test_context *t) {
    if (t->is_tiny) return ONE_OF(t, 3, 8, 16);
    if (chance(t, 55)) return ONE_OF(t, 64, 64, 96, 128, 128);
    return chance(t, 50) ? ONE_OF(t, 1, 8, 16, 32, 40, 80, 160, 192, 256) : pick(t, 1, 256);
}

static int64_t any_length(test_context *t) {
    if (t->is_tiny) return ONE_OF(t, 1, 5, 17, 35);
    if (chance(t, 25)) return 64 * pick(t, 1, 8) + ONE_OF(t, -1, 0, 0, 1);
    return chance(t, 65) ? pick(t, 130, 600) : pick(t, 1, (int64_t)1 << pick(t, 0, 7));
}

static bool is_affordable(const test_context *t, attention_sizes n) {
    int64_t rows = n.batch * n.heads * n.queries, widths = n.width + n.value_width;
    if (t->is_tiny) return rows >= FEWEST_TINY_QUERIES && n.batch * n.heads <= 2;
    return rows >= FEWEST_QUERIES && rows * n.keys <= MOST_SCORES &&
           rows * n.keys * widths <= MOST_TERMS &&
           (rows + n.batch * n.groups * n.keys) * widths <= MOST_ELEMENTS;
}

static attention_sizes any_sizes(test_context *t, bool is_fused, bool is_packed) {
    attention_sizes n = {.width = any_head_size(t)};
    n.value_width = !is_fused && chance(t, 25) ? any_head_size(t) : n.width;
    bool is_decoding = !is_fused && !t->is_tiny && chance(t, 25);
    for (;;) {
        n.queries = is_decoding ? ONE_OF(t, 1, 1, 2, 3, 7, 16) : any_length(t);
        n.keys = is_decoding                 ? pick(t, 700, 5000)
                 : is_fused || chance(t, 40) ? n.queries
                                             : any_length(t);
        /* Several tries, or long sequences would be rare. */
        for (int i = 0; i < 8; i++) {
            n.batch = is_packed ? 1 : pick(t, 1, 3), n.groups = pick(t, 1, 3);
            n.heads =
                n.groups * (n.queries < 20 ? ONE_OF(t, 1, 4, 7, 8, 16, 48) : ONE_OF(t, 1, 1, 2, 3));
            if (is_affordable(t, n)) return n;
        }
    }
}

/* Some sequences are empty, and there may be a tail. */
static void draw_starts(test_context *t, double *starts, int64_t sequences, int64_t length) {
    int64_t end = chance(t, 50) ? length : pick(t, (length + 1) / 2, length);
    for (int64_t i = 1; i < sequences; i++) {
        int64_t last = (int64_t)starts[i - 1];
        starts[i] = (double)(chance(t, 20) ? last : pick(t, last, last + (end - last) * 2 / 3));
    }
    starts[sequences] = (double)end;
}

static void pack(test_context *t, attention_case *c) {
    c->sequences = pick(t, 1, MOST_SEQUENCES);
    draw_starts(t, c->query_starts, c->sequences, c->n.queries);
    if (c->n.keys == c->n.queries && chance(t, 60))
        memcpy(c->key_starts, c->query_starts, sizeof c->key_starts);
    else
        draw_starts(t, c->key_starts, c->sequences, c->n.keys);
    c->args.query_starts = filled(t, any_index(t), SHAPE(c->sequences + 1), c->query_starts);
    if (!c->page)
        c->args.key_starts = filled(t, any_index(t), SHAPE(c->sequences + 1), c->key_starts);
}

/* Draws how many keys each sequence has, and marks those as used. */
static void count_keys(test_context *t, attention_case *c, bool has_counts) {
    attention_sizes n = c->n;
    bool is_packed = c->args.key_starts;
    double *counts = c->counts;
    c->is_key_used = temporary(t, n.batch * n.groups * n.keys);
    for (int64_t s = 0; s < c->sequences; s++) {
        int64_t first = is_packed ? (int64_t)c->key_starts[s] : s * n.groups * n.keys,
                count = is_packed ? (int64_t)c->key_starts[s + 1] - first : n.keys;
        if (has_counts && chance(t, 80)) count = s && chance(t, 15) ? 0 : pick(t, count / 4, count);
        counts[s] = (double)count;
        if (c->page && c->args.query_starts) first = 0, count = n.keys;
        for (int64_t group = 0; group < n.groups; group++)
            for (int64_t j = 0; j < count; j++) c->is_key_used[first + group * n.keys + j] = 1;
    }
    if (has_counts) c->args.key_counts = filled(t, any_index(t), SHAPE(c->sequences), counts);
}

static void spoil_unused_keys(test_context *t, const attention_case *c, const tern_tensor *x) {
    if (t->is_dry || !(c->args.mask || c->args.blocks || c->args.key_counts || c->args.key_starts))
        return;
    double *values = values_of(t, x);
    for (int64_t i = 0, count = element_count(x), width = ref_width(x); i < count; i++)
        if (c->is_key_used[i / width] == 0) values[i] = NAN;
    set_values(t, x, values);
}

static void spoil_unused_queries(test_context *t, const attention_case *c, const tern_tensor *x,
                                 int axis) {
    if (!x || !c->args.query_starts) return;
    set_uniform(t, sliced(t, x, axis, (int64_t)c->query_starts[c->sequences], c->n.queries), NAN,
                NAN);
}

static int64_t any_reach(test_context *t, int64_t keys) {
    return chance(t, 20) ? ONE_OF(t, 0, 1, 127, 128, INT64_MAX) : pick(t, 0, keys);
}

static void draw_options(test_context *t, attention_case *c) {
    tern_attention_args *a = &c->args;
    a->causal = (tern_causal)pick(t, TERN_CAUSAL_NONE, TERN_CAUSAL_BOTTOM_RIGHT);
    /* From the top left, few queries would leave nearly all keys unseen. */
    if (a->causal && c->n.keys > 16 * c->n.queries && chance(t, 85))
        a->causal = TERN_CAUSAL_BOTTOM_RIGHT;
    if (chance(t, 25)) a->window_left = any_reach(t, c->n.keys);
    if (chance(t, 15)) a->window_right = any_reach(t, c->n.keys);
    if (chance(t, 35))
        a->scale = (float)ONE_OF(t, -4, -2, 0, 1, 3, 5) / 2 / sqrtf((float)c->n.width);
    c->randomness = any_randomness(t), a->randomness = &c->randomness;
    if (chance(t, 30)) a->dropout_rate = (double)ONE_OF(t, 10, 10, 25, 60) / 100;
}

static void draw_scores(test_context *t, attention_case *c) {
    tern_attention_args *a = &c->args;
    if (chance(t, 30)) a->softcap = (float)ONE_OF(t, 2, 30, 500);
    if (chance(t, 30))
        a->alibi_slopes = chance(t, 50)
                              ? uniform(t, TERN_F32, SHAPE(c->n.heads), 0, 0.05)
                              : uniform(t, any_float(t), SHAPE(c->sequences, c->n.heads), 0, 0.05);
    if (chance(t, 30)) a->sinks = uniform(t, any_float(t), SHAPE(c->n.heads), -2, 8);
    if (chance(t, 30)) add_functions(t, c);
    if (chance(t, 25)) add_blocks(t, c);
    a->batch_invariant = chance(t, 10);
}

/* A plain case has only what nearly every model uses. */
typedef enum { PLAIN, WITH_OPTIONS, WITH_FP8 } case_kind;

static void draw_case(test_context *t, attention_case *c, uint64_t seed, case_kind kind) {
    bool has_more = kind != PLAIN;
    *c = (attention_case){.arrangement = (qkv_arrangement)pick(t, HEAD_MAJOR, FUSED_BY_GROUP)};
    if (chance(t, 25)) c->arrangement = HEAD_MAJOR;
    bool is_packed = chance(t, 25);
    c->n = any_sizes(t, c->arrangement >= FUSED, is_packed);
    bool has_cache = has_more && chance(t, 45), has_areas = has_more && chance(t, 80);
    if (has_cache && c->arrangement >= FUSED) c->arrangement = TOKEN_MAJOR;
    if (has_cache && chance(t, 75))
        choose_page(t, c);
    else if (has_more && c->arrangement < FUSED && chance(t, 60))
        c->n.keys = (c->n.keys + 15) / 16 * 16; /* so that masks can load by tiles */
    if (has_more && c->arrangement < FUSED) t->layout = chance(t, 50) ? DENSE : t->layout;
    c->args = arranged_attention(
        t, (tern_dtype)(kind == WITH_FP8 ? TERN_F16 + seed % 2 : TERN_F32 + seed % 3), c->n,
        c->arrangement);
    c->sequences = c->n.batch;
    draw_options(t, c);
    if (is_packed) pack(t, c);
    count_keys(t, c, chance(t, has_cache ? 85 : 25));
    if (chance(t, has_more ? 45 : 30)) add_mask(t, c, has_areas);
    if (has_more) draw_scores(t, c);
    if (!(c->page && is_packed)) unmark_hidden_keys(t, c);
    spoil_unused_keys(t, c, c->args.k), spoil_unused_keys(t, c, c->args.v);
    spoil_unused_queries(t, c, c->args.q, -2);
    if (kind == WITH_FP8) narrow_to_fp8(t, c);
    if (c->page) move_to_pages(t, c);
    if (has_cache && chance(t, 60)) append_last_keys(t, c, 9);
}

/* Cases are small, and the first choice for them would leave some schedules out. */
static void choose_schedule(test_context *t) {
    int rank = chance(t, 50) ? 0 : (int)pick(t, 1, 8);
    OK(tern_stream_set_candidate(t->stream, t->is_tiny ? 0 : rank));
}

static void check_forward(test_context *t, uint64_t seed, case_kind kind) {
    attention_case c;
    draw_case(t, &c, seed, kind);
    if (chance(t, 25)) c.args.lse = NULL;
    choose_schedule(t);
    check_attention(t, &c.args);
    OK(tern_stream_set_candidate(t->stream, 0));
}

/* Without dlse, dq and dk of such a case are 0 but for the luck of roundings. */
static bool may_see_single_keys(const attention_case *c) {
    return c->n.keys < 16 || c->args.window_left == 0 ||
           (c->args.causal == TERN_CAUSAL_TOP_LEFT && c->n.queries < 16);
}

static void check_backward(test_context *t, uint64_t seed, case_kind kind) {
    attention_case c;
    draw_case(t, &c, seed, kind);
    write_exact(t, (reference_call){expect_attention, &c.args});
    qkv_arrangement arrangement =
        chance(t, 75) ? c.arrangement : (qkv_arrangement)pick(t, HEAD_MAJOR, GROUPED_AXES);
    tern_attention_backward_args b = arranged_attention_backward(t, &c.args, arrangement);
    if (chance(t, 30) || may_see_single_keys(&c)) b.dlse = normal_like(t, c.args.lse);
    b.deterministic = chance(t, 40);
    const tern_tensor *mask = c.args.mask;
    if (kind != PLAIN && mask && mask->dtype != TERN_BOOL &&
        ref_width(mask) >= FEWEST_QUERIES / 3 && chance(t, 75))
        b.dmask = blank(t, chance(t, 50) ? mask->dtype : any_float(t), mask->rank, mask->shape);
    if (c.args.sinks && chance(t, 75)) b.dsinks = blank(t, any_float(t), SHAPE(c.n.heads));
    spoil_unused_queries(t, &c, b.dout, -2), spoil_unused_queries(t, &c, b.dlse, -1);
    choose_schedule(t);
    check_attention_backward(t, &b);
    OK(tern_stream_set_candidate(t->stream, 0));
}

#define FAMILY(name, check, kind)                            \
    void random_##name(test_context *t, uint64_t seed) {     \
        begin_case(t, __func__, seed), check(t, seed, kind); \
    }
FAMILY(attention, check_forward, PLAIN)
FAMILY(attention_backward, check_backward, PLAIN)
FAMILY(attention_options, check_forward, WITH_OPTIONS)
FAMILY(attention_options_backward, check_backward, WITH_OPTIONS)
FAMILY(attention_fp8, check_forward, WITH_FP8)
