/* The suite `decode`: the step that tern-lm takes for each token, on a Llama with random weights.
 */
#include "bench/harness/audit.h"
#include "bench/workloads/weights.h"
#include "models/quantizing.h"
#include "models/step.h"

typedef struct {
    lm_decoding how;
    lm_step *step;
} decoder;

static lm_config configure(fixture *fx) {
    lm_config c = {.vocabulary = fixture_parameter(fx, "vocabulary"),
                   .width = fixture_parameter(fx, "width"),
                   .layers = fixture_parameter(fx, "layers"),
                   .kv_heads = fixture_parameter(fx, "kv_heads"),
                   .head = fixture_parameter(fx, "head"),
                   .hidden = fixture_parameter(fx, "hidden"),
                   .rope = TERN_ROPE_FREQUENCIES_ARGS_INIT,
                   .epsilon = 1e-5f,
                   .activation = TERN_SILU,
                   .is_gated = true,
                   .ties_head = fixture_parameter(fx, "tied"),
                   .scale = TERN_ATTENTION_DEFAULT_SCALE};
    if (c.width % c.head) fixture_fail(fx, FIXTURE_FAILED, "head must divide width");
    c.heads = c.width / c.head, c.rope.head_dim = c.head, c.rope.theta = 500000;
    int64_t bits = fixture_parameter(fx, "bits");
    if (bits != 4 && bits != 8 && bits != 16)
        fixture_fail(fx, FIXTURE_FAILED, "bits must be 4 (int4), 8 (fp8) or 16");
    if (bits == 16) return c;
    c.layer_configs = fixture_host_memory(fx, (size_t)c.layers * sizeof *c.layer_configs);
    lm_pack_layers(&c, lm_usual_packing(bits == 4 ? TERN_INT4_WEIGHT : TERN_FP8_WEIGHT));
    return c;
}

/* Each row has `context` keys, and keeps that many however often the step is replayed. */
static void start_rows(fixture *fx, lm_step *step, int64_t context) {
    lm_work *work = &fx->work;
    if (work->status) return;
    lm_cache *cache = step->cache;
    const lm_config *c = &cache->model->config;
    for (int64_t layer = 0; layer < c->layers; layer++)
        draw(fx, &cache->layers[layer].k, TERN_NORMAL, 1, 0),
            draw(fx, &cache->layers[layer].v, TERN_NORMAL, 1, 0);
    int32_t *tokens = lm_allocate(work, cache->rows, sizeof *tokens);
    int32_t *counts = lm_allocate(work, cache->rows, sizeof *counts);
    const int64_t *drawn = fixture_random_ids(fx, cache->rows, c->vocabulary);
    for (int64_t row = 0; row < cache->rows; row++) {
        lm_reserve_pages(work, cache, row, context + 1);
        tokens[row] = (int32_t)drawn[row], counts[row] = (int32_t)context;
    }
    step->paging.table = lm_upload_table(work, cache, lm_table_size(context + 1));
    lm_upload(work, &step->tokens, tokens);
    lm_upload(work, &step->paging.key_counts, counts);
    if (step->seeds.dtype) lm_upload(work, &step->seeds, drawn);
    step->advance = 0;
}

static void *set_up(fixture *fx) {
    decoder *d = fixture_host_memory(fx, sizeof *d);
    lm_work *work = &fx->work;
    lm_config c = configure(fx);
    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    int64_t rows = fixture_parameter(fx, "batch"), context = fixture_parameter(fx, "context");
    int64_t pages = rows * lm_divide_up(context + 1, LM_PAGE);
    /* As Llama 3's folders have it. */
    if (fixture_parameter(fx, "samples")) d->how.sampling = (lm_sampling){0.6f, 0.9f, .top_k = 50};
    if (fx->outcome) return d;

    /* A tied head then gives logits that spread as a trained model's do. */
    const lm_model *model = lm_create_model(work, &c, dtype, 0);
    start_model(fx, model, 0.05f);
    lm_check_room(work, (double)pages * LM_PAGE * (double)lm_token_bytes(&c, dtype));
    d->step =
        lm_create_step(work, lm_create_cache(work, model, rows, pages, pages * LM_PAGE), &d->how);
    start_rows(fx, d->step, context);
    if (!fixture_work_is_ok(fx)) return d;
    fx->bytes = (int64_t)lm_model_bytes(&c, dtype, 0) + rows * context * lm_token_bytes(&c, dtype);
    if (!c.ties_head) fx->bytes -= (int64_t)lm_byte_count(&model->tokens.value);
    return d;
}

static void call(fixture *fx, void *state) {
    const decoder *d = state;
    if (!fx->outcome) lm_enqueue_step(&fx->work, d->step);
    fixture_work_is_ok(fx);
}

/* Each step has the last one's tokens, so no two give the same logits. */
static void expect(fixture *fx, void *state) {
    const decoder *d = state;
    audit_calls(fx);
    audit_replay(fx, &d->step->pass->logits, 1, false);
}

/* clang-format off */
static const family decode_family = {set_up, call, expect, {
    {"dtype", TERN_BF16, TERN_BF16}, {"bits", 16, 16}, {"batch", 1, 1}, {"context", 128, 70}, {"samples", 0, 0},
    {"layers", 16, 2}, {"width", 2048, 128}, {"head", 64, 64}, {"kv_heads", 8, 1}, {"hidden", 8192, 384},
    {"vocabulary", 128256, 512}, {"tied", 1, 1}}};

#define LLAMA_8B {"layers", 32, 2}, {"width", 4096, 128}, {"head", 128, 64}, {"hidden", 14336, 384}, {"tied", 0, 0}

static const workload steps[] = {
    {"decode_llama_1b",            &decode_family, FORWARD, {{0}}},
    {"decode_llama_1b_sampled",    &decode_family, FORWARD, {{"samples", 1, 1}}},
    {"decode_llama_1b_32",         &decode_family, FORWARD, {{"batch", 32, 3}}},
    {"decode_llama_1b_32_sampled", &decode_family, FORWARD, {{"batch", 32, 3}, {"samples", 1, 1}}},
    {"decode_llama_8b",            &decode_family, FORWARD, {LLAMA_8B}},
    {"decode_llama_8b_fp8",        &decode_family, FORWARD, {LLAMA_8B, {"bits", 8, 8}}},
    {"decode_llama_8b_int4",       &decode_family, FORWARD, {LLAMA_8B, {"bits", 4, 4}}},
};
/* clang-format on */

const suite decode_suite = {"decode", steps, COUNT_OF(steps)};
