/* Attention, one query at a time, as tern/attention.h defines it. The plain pass rounds the
 * weights, and the scores' gradients, to the tensors' dtype before it multiplies by them. */
#include "reference/elementwise/random.h"
#include "reference/product.h"
#include "reference/shapes.h"

#include <stdlib.h>

/* Of its `slots` keys, the first `keys` exist. */
typedef struct {
    int64_t sample, first_query, queries, first_key, slots, keys;
    bool is_bad;
} sequence;

/* A key that the current query sees. */
typedef struct {
    int64_t row; /* of k and v */
    double bias, dropout_factor;
} seen_key;

typedef struct {
    ref_pass *pass;
    const tern_attention_args *args;
    ref_attention_origin origin;
    tern_dtype dtype;
    int64_t heads, groups, queries, keys, width, value_width;
    int64_t whole_heads, whole_queries, whole_keys;
    double scale;
    ref_draws draws;
    const double *q, *k, *v, *mask, *query_starts, *key_starts, *key_counts;

    /* The current query, and for each key that it sees a score, a weight and its gradient. */
    int64_t row, seen_count;
    seen_key *seen;
    double *scores, *weights, *dweights;
} problem;

static int64_t length_of(const tern_tensor *x) { return x->shape[x->rank - 2]; }
static int64_t heads_of(const tern_tensor *x) { return ref_product(x, 1, x->rank - 2); }

/* Free `seen`. */
static problem read_problem(ref_pass *pass, const tern_attention_args *a,
                            ref_attention_origin origin) {
    problem p = {.pass = pass, .args = a, .origin = origin, .dtype = a->q->dtype};
    p.heads = heads_of(a->q), p.queries = length_of(a->q), p.width = ref_width(a->q);
    p.groups = heads_of(a->k), p.keys = length_of(a->k), p.value_width = ref_width(a->v);
    p.whole_heads = heads_of(origin.whole->q), p.whole_queries = length_of(origin.whole->q);
    p.whole_keys = length_of(origin.whole->k);
    p.scale = a->scale == TERN_ATTENTION_DEFAULT_SCALE ? R(1 / sqrt((double)p.width)) : a->scale;
    tern_tensor weights = {.rank = 4, .shape = {1, p.whole_heads, p.whole_queries, p.whole_keys}};
    if (a->dropout_rate > 0) p.draws = ref_draws_for(pass, a->randomness, &weights);
    p.q = ref_input(pass, a->q).values, p.k = ref_input(pass, a->k).values;
    p.v = ref_input(pass, a->v).values, p.mask = ref_input(pass, a->mask).values;
    p.query_starts = ref_input(pass, a->query_starts).values;
    p.key_starts = ref_input(pass, a->key_starts).values;
    p.key_counts = ref_input(pass, a->key_counts).values;
    p.seen = ref_allocate(p.keys, sizeof *p.seen);
    p.scores = ref_temporary(pass, p.keys), p.weights = ref_temporary(pass, p.keys);
    p.dweights = ref_temporary(pass, p.keys);
    return p;
}

static int64_t sequence_count(const problem *p) {
    return p->query_starts ? p->args->query_starts->shape[0] - 1 : p->args->q->shape[0];
}

static bool rises_from_zero(const double *starts, int64_t sequences, int64_t most) {
    for (int64_t i = 0; i < sequences; i++)
        if (starts[i] > starts[i + 1]) return false;
    return starts[0] == 0 && starts[sequences] <= (double)most;
}

static bool has_bad_starts(const problem *p) {
    return p->query_starts && !(rises_from_zero(p->query_starts, sequence_count(p), p->queries) &&
                                rises_from_zero(p->key_starts, sequence_count(p), p->keys));
}

static sequence sequence_at(const problem *p, int64_t n) {
    sequence s = {.sample = n, .queries = p->queries, .slots = p->keys};
    if (p->query_starts) {
        s.sample = 0;
        s.first_query = (int64_t)p->query_starts[n], s.first_key = (int64_t)p->key_starts[n];
        s.queries = (int64_t)p->query_starts[n + 1] - s.first_query;
        s.slots = (int64_t)p->key_starts[n + 1] - s.first_key;
    }
    double keys = p->key_counts ? p->key_counts[n] : (double)s.slots;
    s.is_bad = keys < 0 || keys > (double)s.slots;
    s.keys = s.is_bad ? 0 : (int64_t)keys;
    return s;
}

/* Whether `causal` and the window let the sequence's query i see its key j. */
static bool is_in_reach(const problem *p, const sequence *s, int64_t i, int64_t j) {
    const tern_attention_args *a = p->args;
    bool is_window = a != p->origin.whole;
    int64_t m = is_window ? p->whole_queries : s->queries, n = is_window ? p->whole_keys : s->keys;
    int64_t diagonal = p->origin.query + i + (a->causal == TERN_CAUSAL_TOP_LEFT ? 0 : n - m),
            after = p->origin.key + j - diagonal;
    return (a->causal == TERN_CAUSAL_NONE || after <= 0) &&
           (a->window_left == TERN_ATTENTION_UNLIMITED || -after <= a->window_left) &&
           (a->window_right == TERN_ATTENTION_UNLIMITED || after <= a->window_right);
}

/* What the mask adds to the current query's score for a key of its sample. */
static double bias_of(const problem *p, int64_t key) {
    if (!p->mask) return 0;
    tern_tensor scores = {.rank = 4,
                          .shape = {p->args->q->shape[0], p->heads, p->queries, p->keys}};
    double entry = p->mask[ref_source(p->args->mask, &scores, p->row * p->keys + key)];
    return p->args->mask->dtype != TERN_BOOL ? entry : entry != 0 ? 0 : -INFINITY;
}

/* Makes the sequence's query i, in one head, the current one. */
static void find_seen_keys(problem *p, const sequence *s, int64_t head, int64_t i) {
    ref_attention_origin origin = p->origin;
    double rate = p->args->dropout_rate;
    int64_t query = s->first_query + i, group = head / (p->heads / p->groups);
    int64_t whole_head = (origin.sample + s->sample) * p->whole_heads + origin.head + head,
            first_draw = (whole_head * p->whole_queries + origin.query + query) * p->whole_keys;
    p->row = (s->sample * p->heads + head) * p->queries + query;
    p->seen_count = 0;
    for (int64_t j = 0; j < s->keys; j++) {
        double bias = is_in_reach(p, s, i, j) ? bias_of(p, s->first_key + j) : -INFINITY;
        if (bias == -INFINITY) continue;
        p->seen[p->seen_count++] = (seen_key){
            (s->sample * p->groups + group) * p->keys + s->first_key + j, bias,
            rate > 0 ? ref_dropout_factor(p->pass, p->draws, rate, first_draw + origin.key + j)
                     : 1};
    }
}

/* x's dot product with each seen row. Four at a time, since one sum waits for its own additions. */
static void dot_with_seen(const problem *p, const double *x, const double *rows, int64_t width,
                          double *dots) {
    enum { LANES = 4 };
    const ref_pass copy = *p->pass, *pass = &copy; /* which no store can change */
    for (int64_t first = 0; first < p->seen_count; first += LANES) {
        const double *y[LANES];
        double sums[LANES] = {0};
        for (int n = 0; n < LANES; n++)
            y[n] = rows + p->seen[first + n < p->seen_count ? first + n : first].row * width;
        for (int64_t c = 0; c < width; c++) {
            bool cuts_off = pass->is_plain && ref_cuts_off(p->dtype, c);
            for (int n = 0; n < LANES; n++)
                sums[n] = ref_add_term(pass, sums[n], R(x[c] * y[n][c]), cuts_off);
        }
        for (int n = 0; n < LANES && first + n < p->seen_count; n++) dots[first + n] = sums[n];
    }
}

/* sums += factor * row, as a product's term number `term`. */
static void add_multiple(const problem *p, double *sums, double factor, const double *row,
                         int64_t width, int64_t term) {
    const ref_pass copy = *p->pass, *pass = &copy;
    if (pass->is_plain) factor = ref_round(p->dtype, factor);
    if (pass->is_plain && ref_cuts_off(p->dtype, term))
        for (int64_t c = 0; c < width; c++)
            sums[c] = ref_add_term(pass, sums[c], R(factor * row[c]), true);
    else
        for (int64_t c = 0; c < width; c++) sums[c] = R(sums[c] + R(factor * row[c]));
}

static void find_scores(problem *p) {
    const ref_pass *pass = p->pass;
    dot_with_seen(p, p->q + p->row * p->width, p->k, p->width, p->scores);
    for (int64_t n = 0; n < p->seen_count; n++)
        p->scores[n] = R(R(p->scale * p->scores[n]) + p->seen[n].bias);
}

/* Returns the log-sum-exp. */
static double find_weights(problem *p) {
    const ref_pass *pass = p->pass;
    double largest = -INFINITY, total = 0;
    for (int64_t n = 0; n < p->seen_count; n++) largest = fmax(largest, p->scores[n]);
    for (int64_t n = 0; n < p->seen_count; n++) {
        p->weights[n] = R(exp(R(p->scores[n] - largest)));
        total = R(total + p->weights[n]);
    }
    for (int64_t n = 0; n < p->seen_count; n++) p->weights[n] = R(p->weights[n] / total);
    return R(largest + R(log(total)));
}

static void fill(double *values, int64_t first, int64_t count, double value) {
    for (int64_t i = 0; values && i < count; i++) values[first + i] = value;
}

static double *filled_output(ref_pass *pass, const char *name, const tern_tensor *x, double value) {
    double *values = ref_output(pass, name, x);
    if (x) fill(values, 0, ref_count(x), value);
    return values;
}

static void attend(problem *p, double *out, double *lse) {
    const ref_pass *pass = p->pass;
    int64_t width = p->value_width;
    find_scores(p);
    double log_sum = find_weights(p);
    if (lse) lse[p->row] = log_sum;
    for (int64_t n = 0; n < p->seen_count; n++)
        add_multiple(p, out + p->row * width, R(p->weights[n] * p->seen[n].dropout_factor),
                     p->v + p->seen[n].row * width, width, n);
}

typedef struct {
    const void *args;
    ref_attention_origin origin;
} placed_call;

static void forward(ref_pass *pass, const void *placed) {
    const placed_call *call = placed;
    const tern_attention_args *a = call->args;
    problem p = read_problem(pass, a, call->origin);
    bool is_all_bad = has_bad_starts(&p);
    double *out = filled_output(pass, "out", a->out, is_all_bad ? NAN : 0),
           *lse = filled_output(pass, "lse", a->lse, is_all_bad ? NAN : -INFINITY);
    for (int64_t n = 0; !is_all_bad && n < sequence_count(&p); n++) {
        sequence s = sequence_at(&p, n);
        for (int64_t head = 0; head < p.heads; head++)
            for (int64_t i = 0; i < s.queries; i++) {
                find_seen_keys(&p, &s, head, i);
                if (!s.is_bad) {
                    attend(&p, out, lse);
                    continue;
                }
                fill(out, p.row * p.value_width, p.value_width, NAN);
                fill(lse, p.row, 1, NAN);
            }
    }
    free(p.seen);
}

typedef struct {
    const double *out, *lse, *dout, *dlse;
    double *dq, *dk, *dv;
} gradients;

static bool has_float_mask(const problem *p) {
    return p->mask && p->args->mask->dtype != TERN_BOOL;
}

/* Finds the weights and their gradients, and returns the sum of their products. The exact pass
 * needs nothing from the forward call, unless it has only a window of the keys. Under a large
 * mask, lse is too coarse for the plain one too. */
static double find_weights_and_delta(problem *p, const gradients *g) {
    const ref_pass *pass = p->pass;
    int64_t width = p->value_width;
    const double *dout = g->dout + p->row * width;
    double delta = 0;
    find_scores(p);
    dot_with_seen(p, dout, p->v, width, p->dweights);
    for (int64_t n = 0; n < p->seen_count; n++)
        p->dweights[n] = R(p->dweights[n] * p->seen[n].dropout_factor);
    if (pass->is_plain || !g->dq) {
        for (int64_t n = 0; n < p->seen_count; n++)
            p->weights[n] = R(exp(R(p->scores[n] - g->lse[p->row])));
        if (g->dq && has_float_mask(p) && fabs(g->lse[p->row]) > 64) find_weights(p);
        /* In the product's own order, a lone key's errors would cancel as in no real kernel. */
        for (int64_t c = width - 1; c >= 0; c--)
            delta = R(delta + R(dout[c] * g->out[p->row * width + c]));
    } else {
        find_weights(p);
        for (int64_t n = 0; n < p->seen_count; n++) delta += p->weights[n] * p->dweights[n];
    }
    return delta;
}

/* The current query's share of each gradient. dq and dk still lack the scale. */
static void add_gradients(problem *p, const gradients *g) {
    const ref_pass *pass = p->pass;
    int64_t row = p->row, width = p->width, value_width = p->value_width;
    double delta = find_weights_and_delta(p, g);
    if (g->dlse) delta = R(delta - g->dlse[row]);
    for (int64_t n = 0; n < p->seen_count; n++) {
        int64_t key = p->seen[n].row;
        double dscore = R(p->weights[n] * R(p->dweights[n] - delta));
        if (g->dq) add_multiple(p, g->dq + row * width, dscore, p->k + key * width, width, n);
        if (g->dk) add_multiple(p, g->dk + key * width, dscore, p->q + row * width, width, row);
        if (g->dv)
            add_multiple(p, g->dv + key * value_width, R(p->weights[n] * p->seen[n].dropout_factor),
                         g->dout + row * value_width, value_width, row);
    }
}

static void spoil_gradients(const problem *p, const sequence *s, const gradients *g) {
    for (int64_t head = 0; head < p->heads; head++) {
        int64_t row = (s->sample * p->heads + head) * p->queries + s->first_query;
        fill(g->dq, row * p->width, s->queries * p->width, NAN);
    }
    for (int64_t group = 0; group < p->groups; group++) {
        int64_t row = (s->sample * p->groups + group) * p->keys + s->first_key;
        fill(g->dk, row * p->width, s->slots * p->width, NAN);
        fill(g->dv, row * p->value_width, s->slots * p->value_width, NAN);
    }
}

static void scale_all(const problem *p, double *values, const tern_tensor *x) {
    const ref_pass *pass = p->pass;
    for (int64_t i = 0, count = x ? ref_count(x) : 0; i < count; i++)
        values[i] = R(values[i] * p->scale);
}

static void backward(ref_pass *pass, const void *placed) {
    const placed_call *call = placed;
    const tern_attention_backward_args *a = call->args;
    problem p = read_problem(pass, a->forward, call->origin);
    bool is_all_bad = has_bad_starts(&p);
    gradients g = {.out = ref_input(pass, a->forward->out).values};
    g.lse = ref_input(pass, a->forward->lse).values;
    g.dout = ref_input(pass, a->dout).values, g.dlse = ref_input(pass, a->dlse).values;
    g.dq = filled_output(pass, "dq", a->dq, is_all_bad ? NAN : 0);
    g.dk = filled_output(pass, "dk", a->dk, is_all_bad ? NAN : 0);
    g.dv = filled_output(pass, "dv", a->dv, is_all_bad ? NAN : 0);
    for (int64_t n = 0; !is_all_bad && n < sequence_count(&p); n++) {
        sequence s = sequence_at(&p, n);
        if (s.is_bad) spoil_gradients(&p, &s, &g);
        for (int64_t head = 0; head < p.heads; head++)
            for (int64_t i = 0; i < s.queries; i++) {
                find_seen_keys(&p, &s, head, i);
                add_gradients(&p, &g);
            }
    }
    scale_all(&p, g.dq, a->dq);
    scale_all(&p, g.dk, a->dk);
    free(p.seen);
}

ref_expectation *ref_expect_attention_window(tern_stream *stream, const tern_attention_args *args,
                                             ref_attention_origin origin) {
    return ref_expect(stream, forward, &(placed_call){args, origin});
}

ref_expectation *ref_expect_attention_backward_window(tern_stream *stream,
                                                      const tern_attention_backward_args *args,
                                                      ref_attention_origin origin) {
    return ref_expect(stream, backward, &(placed_call){args, origin});
}

ref_expectation *ref_expect_attention(tern_stream *stream, const tern_attention_args *args) {
    return ref_expect_attention_window(stream, args, (ref_attention_origin){.whole = args});
}

ref_expectation *ref_expect_attention_backward(tern_stream *stream,
                                               const tern_attention_backward_args *args) {
    return ref_expect_attention_backward_window(stream, args,
                                                (ref_attention_origin){.whole = args->forward});
}
