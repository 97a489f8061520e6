/* The suite `forms`: attention as models use it, on tensors of [B, S, H, D]. */
#include "bench/workloads/attention.h"
#include "reference/attention/functions.h"

#include <math.h>

/* How sequences come to differ in length. */
enum { EVEN, PACKED, DOCUMENT_MASK, PADDING_MASK, CACHE_MASK, PAGED };

typedef struct {
    attention_calls calls;
    tern_attention_functions functions;
    int64_t form, sequences, page, value_head;
    int64_t *query_starts, *key_counts, *pages;
} form_calls;

/* From 0 to 65535, evenly spread. bench/peers/forms.py has the same lengths. */
static int64_t spread(int64_t i) { return (i + 1) * 40503 % 65536; }

static const tern_tensor *upload_ids(fixture *fx, const int64_t *ids, tensor_shape shape) {
    int64_t count = shape.sizes[0] * (shape.rank > 1 ? shape.sizes[1] : 1);
    int32_t *narrow = fixture_host_memory(fx, (size_t)count * sizeof *narrow);
    for (int64_t i = 0; i < count; i++) narrow[i] = (int32_t)ids[i];
    return fixture_upload(fx, TERN_I32, shape, narrow);
}

/* Documents fill the tokens, and the longest is some ten times the shortest. Padded sequences have
 * half of the tokens on average, and caches are from a quarter full to full. */
static void draw_lengths(fixture *fx, form_calls *c) {
    int64_t n = c->sequences, queries = c->calls.queries, keys = c->calls.keys, all = 0, so_far = 0;
    int64_t prefill = fixture_parameter(fx, "prefill");
    c->query_starts = fixture_host_memory(fx, (size_t)(n + 1) * sizeof(int64_t));
    c->key_counts = fixture_host_memory(fx, (size_t)n * sizeof(int64_t));
    for (int64_t i = 0; i < n; i++) all += 6554 + spread(i);
    for (int64_t i = 0; i < n; i++) {
        bool is_document = c->form == PACKED || c->form == DOCUMENT_MASK;
        so_far += 6554 + spread(i);
        c->query_starts[i + 1] = is_document
                                     ? queries * so_far / all
                                     : c->query_starts[i] + (prefill && !i ? prefill : queries);
        c->key_counts[i] = is_document       ? c->query_starts[i + 1] - c->query_starts[i]
                           : c->form == EVEN ? keys
                           : c->form == PADDING_MASK
                               ? 1 + keys * (i % 2 ? 65535 - spread(i - 1) : spread(i)) / 65536
                               : keys - 3 * keys * spread(i) / 65536 / 4;
    }
    if (c->key_counts[0] < prefill)
        fixture_fail(fx, FIXTURE_FAILED, "prefill must be at most half of keys");
}

/* Padding follows a sequence's tokens, and comes before a cache's. */
static const tern_tensor *make_mask(fixture *fx, const form_calls *c) {
    int64_t batch = c->calls.batch, queries = c->calls.queries, keys = c->calls.keys;
    if (batch * queries > (1 << 30) / keys)
        fixture_fail(fx, FIXTURE_TOO_LARGE, "the mask needs over 1 GiB");
    if (fx->outcome) return NULL;
    bool *seen = fixture_host_memory(fx, (size_t)(batch * queries * keys));
    for (int64_t row = 0, document = 0; row < batch * queries; row++) {
        int64_t query = row % queries, first = 0, stop = query + 1;
        while (c->form == DOCUMENT_MASK && query >= c->query_starts[document + 1]) document++;
        if (c->form == DOCUMENT_MASK) first = c->query_starts[document];
        if (c->form == PADDING_MASK && stop > c->key_counts[row / queries])
            stop = c->key_counts[row / queries];
        if (c->form == CACHE_MASK) first = keys - c->key_counts[row / queries], stop = keys;
        for (int64_t key = first; key < stop && key < keys; key++) seen[row * keys + key] = true;
    }
    return fixture_upload(fx, TERN_BOOL, SHAPE(batch, 1, queries, keys), seen);
}

static const tern_tensor *heads_of(fixture *fx, tensor_maker *make, int64_t samples, int64_t length,
                                   int64_t heads, int64_t width) {
    return fixture_move_axis(
        fx,
        make(fx, (tern_dtype)fixture_parameter(fx, "dtype"), SHAPE(samples, length, heads, width)),
        1, 2);
}

static const tern_tensor *as_fp8(fixture *fx, const tern_tensor *pool) {
    tern_copy_args copy = TERN_COPY_ARGS_INIT;
    const int64_t *n = pool->shape;
    copy.x = pool;
    copy.out =
        fixture_move_axis(fx, fixture_output(fx, TERN_E4M3, SHAPE(n[0], n[2], n[1], n[3])), 1, 2);
    CALL(fx, copy, &copy);
    return copy.out;
}

/* A sequence's pages lie all over the pool. */
static void make_pages(fixture *fx, form_calls *c) {
    tern_attention_args *f = &c->calls.forward;
    int64_t each = (c->calls.keys + c->page - 1) / c->page, pages = c->sequences * each;
    c->pages = fixture_host_memory(fx, (size_t)pages * sizeof *c->pages);
    for (int64_t i = 0; i < pages; i++) c->pages[i] = i * 2147483647 % pages;
    f->page_table = upload_ids(fx, c->pages, SHAPE(c->sequences, each));
    f->key_counts = upload_ids(fx, c->key_counts, SHAPE(c->sequences));
    f->k = heads_of(fx, fixture_input, pages, c->page, c->calls.kv_heads, c->calls.head);
    f->v = c->value_head < c->calls.head
               ? fixture_slice(fx, f->k, 3, 0, c->value_head) /* latent */
               : heads_of(fx, fixture_input, pages, c->page, c->calls.kv_heads, c->value_head);
}

static void make_scores(fixture *fx, form_calls *c) {
    attention_calls *a = &c->calls;
    tern_attention_args *f = &a->forward;
    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    int64_t function = fixture_parameter(fx, "function");
    f->softcap = (float)fixture_parameter(fx, "softcap"),
    f->window_left = fixture_parameter(fx, "window") - 1;
    if (fixture_parameter(fx, "sinks")) f->sinks = fixture_input(fx, dtype, SHAPE(a->heads));
    if (fixture_parameter(fx, "bias"))
        f->mask = fixture_input(fx, dtype, SHAPE(1, a->heads, a->queries, a->keys));
    if (c->form >= DOCUMENT_MASK && c->form <= CACHE_MASK) f->mask = make_mask(fx, c);
    f->causal = f->mask ? TERN_CAUSAL_NONE : TERN_CAUSAL_BOTTOM_RIGHT;
    if (function < 1 || function > REF_SCORE_FUNCTIONS) return;
    ref_use_score_function(&c->functions, (ref_score_function)(function - 1));
    f->functions = &c->functions;
    if (function - 1 == REF_BY_DISTANCE)
        c->functions.tensors = fixture_input(fx, TERN_F32, SHAPE(a->heads, REF_DISTANCES)),
        c->functions.tensor_count = 1;
}

static void count_work(fixture *fx, const form_calls *c) {
    const attention_calls *a = &c->calls;
    const tern_attention_args *f = &a->forward;
    if (fx->outcome) return;
    int64_t scores = 0, keys = 0, reach = f->window_left < 0 ? a->keys : f->window_left + 1;
    for (int64_t i = 0; i < c->sequences; i++) {
        int64_t m = c->query_starts[i + 1] - c->query_starts[i], n = c->key_counts[i];
        keys += n;
        for (int64_t query = 0; query < m; query++) {
            int64_t seen = c->form == PADDING_MASK      ? query + 1
                           : c->form == EVEN && f->mask ? n
                                                        : query + 1 + n - m;
            scores += (int64_t)fmax(fmin((double)seen, (double)(n < reach ? n : reach)), 0);
        }
    }
    int64_t flops = 2 * scores * a->heads * (a->head + c->value_head);
    fx->flops = a->passes & BACKWARD ? flops / 2 * 7 : flops;
    fx->is_compute_bound = a->queries > 1;
    FIXTURE_MOVES(fx, f->q, f->out, f->mask, a->backward.dout, a->backward.dq, a->backward.dk,
                  a->backward.dv);
    fx->bytes += keys * a->kv_heads *
                 (a->head + (f->v->buffer == f->k->buffer ? 0 : c->value_head)) *
                 (int64_t)tern_dtype_size(f->k->dtype);
}

static void *set_up(fixture *fx) {
    form_calls *c = fixture_host_memory(fx, sizeof *c);
    *c = (form_calls){.calls = {TERN_ATTENTION_ARGS_INIT, TERN_ATTENTION_BACKWARD_ARGS_INIT,
                                .passes = fx->workload->passes},
                      .functions = TERN_ATTENTION_FUNCTIONS_INIT};
    attention_calls *a = &c->calls;
    tern_attention_args *f = &a->forward;
    c->form = fixture_parameter(fx, "form"), c->page = fixture_parameter(fx, "page");
    a->batch = c->sequences = fixture_parameter(fx, "batch");
    a->heads = fixture_parameter(fx, "heads"), a->kv_heads = fixture_parameter(fx, "kv_heads");
    a->queries = fixture_parameter(fx, "queries"), a->keys = fixture_parameter(fx, "keys");
    a->head = fixture_parameter(fx, "head"), c->value_head = a->head > 512 ? 512 : a->head;
    if (!a->keys) a->keys = a->queries;
    if (!a->kv_heads || a->heads % a->kv_heads)
        fixture_fail(fx, FIXTURE_FAILED, "heads must be a multiple of kv_heads");
    if (c->form > PAGED || (c->form == PAGED && (!c->page || a->passes & BACKWARD)))
        fixture_fail(fx, FIXTURE_FAILED, "there is no such form");
    draw_lengths(fx, c);
    if (fx->outcome) return c;
    if (c->form == PACKED || c->form == DOCUMENT_MASK) a->batch = 1;
    if (c->form == PACKED || fixture_parameter(fx, "prefill")) {
        a->batch = 1, a->queries = c->query_starts[c->sequences];
        f->query_starts = upload_ids(fx, c->query_starts, SHAPE(c->sequences + 1));
        f->key_starts = c->form == PACKED ? f->query_starts : NULL;
    }
    f->q = heads_of(fx, fixture_input, a->batch, a->queries, a->heads, a->head);
    f->out = heads_of(fx, fixture_output, a->batch, a->queries, a->heads, c->value_head);
    if (c->form == PAGED)
        make_pages(fx, c);
    else
        f->k = heads_of(fx, fixture_input, a->batch, a->keys, a->kv_heads, a->head),
        f->v = heads_of(fx, fixture_input, a->batch, a->keys, a->kv_heads, c->value_head);
    if (fixture_parameter(fx, "fp8")) f->k = as_fp8(fx, f->k), f->v = as_fp8(fx, f->v);
    make_scores(fx, c);
    if (a->passes & BACKWARD) {
        tern_attention_backward_args *b = &a->backward;
        b->forward = f,
        f->lse = fixture_output(fx, TERN_F32, SHAPE(a->batch, a->heads, a->queries));
        b->dout = heads_of(fx, fixture_input, a->batch, a->queries, a->heads, c->value_head);
        b->dq = heads_of(fx, fixture_output, a->batch, a->queries, a->heads, a->head);
        b->dk = heads_of(fx, fixture_output, a->batch, a->keys, a->kv_heads, a->head);
        b->dv = heads_of(fx, fixture_output, a->batch, a->keys, a->kv_heads, c->value_head);
        if (f->sinks) b->dsinks = fixture_output(fx, f->sinks->dtype, SHAPE(a->heads));
        CALL(fx, attention, f); /* backward's reference reads its results */
    }
    count_work(fx, c);
    return c;
}

static const tern_tensor *gathered(fixture *fx, const form_calls *c, const tern_tensor *pool,
                                   int64_t sequence) {
    int64_t each = c->calls.forward.page_table->shape[1];
    const tern_tensor *dense =
        heads_of(fx, fixture_input, 1, each * c->page, c->calls.kv_heads, pool->shape[3]);
    for (int64_t i = 0; i * c->page < c->key_counts[sequence]; i++) {
        tern_copy_args copy = TERN_COPY_ARGS_INIT;
        int64_t page = c->pages[sequence * each + i];
        copy.x = fixture_slice(fx, pool, 0, page, page + 1),
        copy.out = fixture_slice(fx, dense, 2, i * c->page, (i + 1) * c->page);
        CALL(fx, copy, &copy);
    }
    return fixture_slice(fx, dense, 2, 0, c->key_counts[sequence]);
}

/* One of the packed or paged sequences, as a dense call of its own. */
static attention_calls sequence_of(fixture *fx, const form_calls *c, int64_t n) {
    attention_calls a = c->calls;
    tern_attention_args *f = &a.forward;
    tern_attention_backward_args *b = &a.backward;
    const tern_tensor **by_token[] = {&f->q,  &f->out, &f->lse, &b->dout, &b->dq,
                                      &b->dk, &b->dv,  &f->k,   &f->v};
    for (size_t i = 0; i < COUNT_OF(by_token) - (f->page_table ? 2 : 0); i++)
        *by_token[i] = f->query_starts ? fixture_slice(fx, *by_token[i], 2, c->query_starts[n],
                                                       c->query_starts[n + 1])
                                       : fixture_slice(fx, *by_token[i], 0, n, n + 1);
    if (f->page_table) f->k = gathered(fx, c, f->k, n), f->v = gathered(fx, c, f->v, n);
    f->query_starts = f->key_starts = f->key_counts = f->page_table = NULL;
    a.batch = 1, a.queries = f->q->shape[2], a.keys = f->k->shape[2];
    return a;
}

static void expect(fixture *fx, void *state) {
    const form_calls *c = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        attention_calls a = c->form == PACKED || c->form == PAGED
                                ? sequence_of(fx, c, window_of_size(i, c->sequences, 1).start)
                                : c->calls;
        tern_tensor mask;
        if (a.forward.mask &&
            fixture_ok(fx, tern_tensor_broadcast(a.forward.mask, 4,
                                                 (int64_t[]){a.batch, a.heads, a.queries, a.keys},
                                                 &mask)))
            a.forward.mask = &mask;
        if (a.queries) expect_attention_window(fx, &a, i);
    }
}

/* clang-format off */
/* The defaults are Llama 3 8B's. For documents, `batch` is their number and `queries` their tokens. */
static const family forms_family = {set_up, call_attention, expect, {
    {"form", EVEN, EVEN}, {"batch", 2, 2}, {"heads", 32, 4}, {"kv_heads", 8, 2}, {"queries", 4096, 96},
    {"keys", 0, 0}, {"head", 128, 64}, {"window", 0, 0}, {"softcap", 0, 0}, {"sinks", 0, 0},
    {"bias", 0, 0}, {"function", 0, 0}, {"page", 0, 0}, {"prefill", 0, 0}, {"fp8", 0, 0},
    {"dtype", TERN_BF16, TERN_BF16}}};

#define SAME(name, value) {name, value, value}
#define FORWARD_ONLY(name, ...) {"forms_" name "_fwd", &forms_family, FORWARD, {__VA_ARGS__}}
#define BOTH(name, ...) \
    FORWARD_ONLY(name, __VA_ARGS__), {"forms_" name "_grad", &forms_family, BOTH_PASSES, {__VA_ARGS__}}
#define DECODING(form, batch, keys) \
    SAME("form", form), {"batch", batch, 3}, SAME("queries", 1), {"keys", keys, 320}
#define PAGES(page, batch, keys) \
    FORWARD_ONLY("pages" #page "_b" #batch, DECODING(PAGED, batch, keys), SAME("page", page))
#define STEP(name, ...) {"forms_step_" name "_fwd", &attention_step_family, FORWARD, {__VA_ARGS__}}

static const workload forms[] = {
    BOTH("packed",       SAME("form", PACKED), {"batch", 14, 3}, {"queries", 16384, 192}),
    BOTH("packed_d64",   SAME("form", PACKED), {"batch", 7, 3}, {"queries", 8192, 192}, {"head", 64, 32}),
    BOTH("window",       SAME("batch", 1), {"queries", 16384, 192}, {"window", 4096, 48}),
    BOTH("window_d256",  {"heads", 16, 4}, {"queries", 8192, 96}, {"head", 256, 64}, {"window", 1024, 24}),
    BOTH("window_sinks", {"heads", 64, 4}, {"queries", 8192, 96}, {"head", 64, 32}, {"window", 128, 24},
                         SAME("sinks", 1)),
    BOTH("documents",    SAME("form", DOCUMENT_MASK), {"batch", 14, 3}, {"queries", 16384, 192}),
    BOTH("softcap",      {"kv_heads", 16, 2}, SAME("softcap", 50)),
    BOTH("softcap_d256", {"heads", 16, 4}, {"head", 256, 64}, SAME("softcap", 50)),
    BOTH("padding",      SAME("form", PADDING_MASK), {"batch", 8, 2}, {"queries", 2048, 96}),
    BOTH("bias",         {"batch", 4, 2}, {"kv_heads", 32, 4}, {"queries", 2048, 96}, SAME("bias", 1)),
    BOTH("bias_d64",     {"batch", 16, 2}, {"kv_heads", 32, 4}, {"queries", 1024, 96}, {"head", 64, 32},
                         SAME("bias", 1)),
    BOTH("distances",    SAME("function", 1 + REF_BY_DISTANCE)),
    BOTH("softsign",     SAME("function", 1 + REF_SOFTSIGN)),
    BOTH("d512",         SAME("batch", 1), {"kv_heads", 4, 1}, {"queries", 4096, 48}, {"head", 512, 320}),
    FORWARD_ONLY("decode_mask", DECODING(CACHE_MASK, 16, 4096)),
    PAGES(16, 8, 32768), PAGES(16, 64, 4096), PAGES(16, 256, 2048),
    PAGES(128, 8, 32768), PAGES(128, 64, 4096), PAGES(128, 256, 2048),
    FORWARD_ONLY("pages16_b64_fp8", DECODING(PAGED, 64, 4096), SAME("page", 16), SAME("fp8", 1)),
    FORWARD_ONLY("pages128_b64_fp8", DECODING(PAGED, 64, 4096), SAME("page", 128), SAME("fp8", 1)),
    STEP("d64_b1", SAME("head", 64)), STEP("d64_b32", SAME("head", 64), {"batch", 32, 3}),
    STEP("d128_b1", SAME("batch", 1)), STEP("d128_b1_full", {"keys", 4000, 500}),
    STEP("d128_b32_full", {"batch", 32, 3}, {"keys", 4000, 500}),
    FORWARD_ONLY("mixed", DECODING(PAGED, 64, 8192), SAME("page", 128), {"prefill", 1024, 40}),
    FORWARD_ONLY("latent", DECODING(PAGED, 64, 8192), SAME("page", 64), {"heads", 16, 4},
                 SAME("kv_heads", 1), SAME("head", 576)),
};
/* clang-format on */

const suite forms_suite = {"forms", forms, COUNT_OF(forms)};
