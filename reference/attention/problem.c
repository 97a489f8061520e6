#include "reference/attention/problem.h"

#include "reference/rope/rope.h"
#include "reference/shapes.h"

#include <math.h>

typedef ref_attention_problem problem;

static int64_t length_of(const tern_tensor *x) { return x->shape[x->rank - 2]; }
static int64_t heads_of(const tern_tensor *x) { return ref_product(x, 1, x->rank - 2); }

int64_t ref_count_sequences(const problem *p) {
    return p->query_starts ? p->args->query_starts->shape[0] - 1 : p->args->q->shape[0];
}

static bool rises_from_zero(const double *starts, int64_t sequences, int64_t most) {
    for (int64_t i = 0; starts && i < sequences; i++)
        if (starts[i] > starts[i + 1]) return false;
    return !starts || (starts[0] == 0 && starts[sequences] <= (double)most);
}

bool ref_has_bad_starts(const problem *p) {
    return !rises_from_zero(p->query_starts, ref_count_sequences(p), p->queries) ||
           !rises_from_zero(p->key_starts, ref_count_sequences(p), p->keys);
}

static int64_t new_keys_of(const problem *p, const ref_sequence *s) {
    return !p->args->new_k ? 0 : p->query_starts ? s->queries : length_of(p->args->new_k);
}

ref_sequence ref_sequence_at(const problem *p, int64_t n) {
    ref_sequence s = {n, n, n, .queries = p->queries, .slots = p->keys};
    if (p->query_starts) {
        s.sample = 0, s.first_query = (int64_t)p->query_starts[n];
        s.queries = (int64_t)p->query_starts[n + 1] - s.first_query;
    }
    if (p->key_starts) {
        s.key_sample = 0, s.first_key = (int64_t)p->key_starts[n];
        s.slots = (int64_t)p->key_starts[n + 1] - s.first_key;
    }
    double keys = p->key_counts ? p->key_counts[n] : (double)s.slots,
           added = (double)new_keys_of(p, &s);
    s.is_bad = keys < 0 || keys + added > (double)s.slots;
    s.keys = s.is_bad ? 0 : (int64_t)(keys + added);
    return s;
}

/* The row of k and v that has this key, or -1 if its page is bad. */
static int64_t row_in_cache(const problem *p, const ref_sequence *s, int64_t group, int64_t key) {
    int64_t size = length_of(p->args->k);
    if (!p->args->page_table)
        return (s->key_sample * p->groups + group) * size + s->first_key + key;
    double page = p->pages[s->number * p->args->page_table->shape[1] + key / size];
    if (page < 0 || page >= (double)p->args->k->shape[0]) return -1;
    return ((int64_t)page * p->groups + group) * size + key % size;
}

/* `scales` are those of an fp8 cache, or NULL. Rows are stored before they are quantised. */
static double as_cached(const problem *p, double x, const double *scales, int64_t group) {
    return scales ? ref_round(p->args->k->dtype, (float)(ref_round(p->dtype, x) / scales[group]))
                  : x;
}

static void append(const problem *p, double *cache, const double *rows, int64_t width,
                   const double *scales) {
    for (int64_t n = 0; !ref_has_bad_starts(p) && n < ref_count_sequences(p); n++) {
        ref_sequence s = ref_sequence_at(p, n);
        int64_t count = s.is_bad ? 0 : new_keys_of(p, &s);
        for (int64_t i = 0; i < p->groups * count; i++) {
            int64_t group = i / count, to = row_in_cache(p, &s, group, s.keys - count + i % count);
            int64_t from = (s.sample * p->groups + group) * length_of(p->args->new_k) +
                           s.first_query + i % count;
            for (int64_t c = 0; to >= 0 && c < width; c++)
                cache[to * width + c] = as_cached(p, rows[from * width + c], scales, group);
        }
    }
}

static const double *in_order(const problem *p, const double *pool, int64_t width) {
    if (!p->pages) return pool;
    int64_t rows = ref_count_sequences(p) * p->groups * p->keys;
    double *values = ref_temporary(p->pass, rows * width);
    for (int64_t row = 0; row < rows; row++) {
        int64_t from = row_in_cache(p, &(ref_sequence){.number = row / p->keys / p->groups},
                                    row / p->keys % p->groups, row % p->keys);
        for (int64_t c = 0; c < width; c++)
            values[row * width + c] = from < 0 ? NAN : pool[from * width + c];
    }
    return values;
}

tern_rope_args ref_rope_of(const tern_attention_args *a) {
    tern_rope_args rope = *a->rope;
    if (!rope.positions) rope.offsets = a->key_counts, rope.sequence_starts = a->query_starts;
    return rope;
}

/* A plain implementation stores them before it multiplies. */
static const double *read_rotated(ref_pass *pass, const tern_attention_args *a,
                                  const tern_tensor *x) {
    const double *values = ref_input(pass, x).values;
    if (!a->rope) return values;
    tern_rope_args rope = ref_rope_of(a);
    double *rotated = ref_rotated(pass, &rope, x, values, false);
    for (int64_t i = 0, count = ref_count(x); pass->is_plain && i < count; i++)
        rotated[i] = ref_round(x->dtype, rotated[i]);
    return rotated;
}

static const double *read_scales(const problem *p, const tern_tensor *scale) {
    if (!ref_is_fp8(p->args->k->dtype)) return NULL;
    if (scale) return ref_spread(p->pass, scale, &(tern_tensor){.rank = 1, .shape = {p->groups}});
    double *ones = ref_temporary(p->pass, p->groups);
    for (int64_t group = 0; group < p->groups; group++) ones[group] = 1;
    return ones;
}

/* Of k or v, after any append. */
static const double *read_cache(const problem *p, const char *name, const tern_tensor *cache,
                                const double *new_rows, const tern_tensor *scale) {
    const double *scales = read_scales(p, scale);
    int64_t width = ref_width(cache), count = ref_count(cache), each = length_of(cache) * width;
    double *values =
        new_rows ? ref_gradient(p->pass, name, cache, true) : ref_input(p->pass, cache).values;
    if (new_rows) append(p, values, new_rows, width, scales);
    if (!scales) return in_order(p, values, width);
    double *scaled = ref_temporary(p->pass, count);
    for (int64_t i = 0; i < count; i++) scaled[i] = values[i] * scales[i / each % p->groups];
    return in_order(p, scaled, width);
}

static void read_keys(problem *p, bool appends) {
    const tern_attention_args *a = p->args;
    appends = appends && a->new_k;
    p->k =
        read_cache(p, "k", a->k, appends ? read_rotated(p->pass, a, a->new_k) : NULL, a->k_scale);
    p->v =
        read_cache(p, "v", a->v, appends ? ref_input(p->pass, a->new_v).values : NULL, a->v_scale);
}

void ref_read_functions(problem *p, const tern_attention_functions *f) {
    if (!f) return;
    p->score = ref_function_of(f->score), p->derivative = ref_function_of(f->derivative);
    p->shows = ref_function_of(f->mask);
    for (int i = 0; i < f->tensor_count; i++) p->tensors[i] = ref_input(p->pass, &f->tensors[i]);
}

problem ref_read_attention(ref_pass *pass, const tern_attention_args *a,
                           ref_attention_origin origin, bool appends) {
    problem p = {.pass = pass, .args = a, .origin = origin, .dtype = a->q->dtype};
    p.heads = heads_of(a->q), p.queries = length_of(a->q), p.width = ref_width(a->q);
    p.groups = heads_of(a->k), p.value_width = ref_width(a->v);
    p.keys = length_of(a->k) * (a->page_table ? a->page_table->shape[1] : 1);
    p.whole_heads = heads_of(origin.whole->q), p.whole_queries = length_of(origin.whole->q);
    p.whole_keys = origin.whole == a ? p.keys : length_of(origin.whole->k);
    p.scale = a->scale == TERN_ATTENTION_DEFAULT_SCALE ? R(1 / sqrt((double)p.width)) : a->scale;
    tern_tensor weights = {.rank = 4, .shape = {1, p.whole_heads, p.whole_queries, p.whole_keys}};
    if (a->dropout_rate > 0) p.draws = ref_draws_for(pass, a->randomness, &weights);
    p.mask = ref_input(pass, a->mask).values, p.blocks = ref_input(pass, a->blocks).values;
    p.query_starts = ref_input(pass, a->query_starts).values;
    p.key_starts = ref_input(pass, a->key_starts).values;
    p.key_counts = ref_input(pass, a->key_counts).values;
    p.pages = ref_input(pass, a->page_table).values, p.sinks = ref_input(pass, a->sinks).values;
    p.slopes = ref_spread(pass, a->alibi_slopes,
                          &(tern_tensor){.rank = 2, .shape = {ref_count_sequences(&p), p.heads}});
    ref_read_functions(&p, a->functions);
    p.q = read_rotated(pass, a, a->q);
    read_keys(&p, appends);
    return p;
}
