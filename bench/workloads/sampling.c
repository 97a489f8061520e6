/* The suite `sampling`: one step's draws from Llama 3's vocabulary, with argmax to compare with.
 * Logits are standard normal, which is far flatter than a model's, and so harder for top-p. */
#include "bench/harness/matrix.h"

static const tern_randomness randomness = TERN_RANDOMNESS_INIT;

static float percent(fixture *fx, const char *name) {
    return (float)fixture_parameter(fx, name) / 100;
}

static void *set_up(fixture *fx) {
    tern_sample_args a = TERN_SAMPLE_ARGS_INIT;
    a.logits = matrix(fx, fixture_input), a.randomness = &randomness;
    a.tokens = fixture_output(fx, TERN_I64, SHAPE(fixture_parameter(fx, "rows")));
    a.temperature = percent(fx, "temperature_percent"), a.top_p = percent(fx, "top_p_percent");
    a.top_k = (int32_t)fixture_parameter(fx, "top_k");
    FIXTURE_MOVES(fx, a.logits, a.tokens);
    return KEEP(fx, a);
}

static void call(fixture *fx, void *state) { CALL(fx, sample, state); }
static void expect(fixture *fx, void *state) { EXPECT(fx, sample, state); }

static tern_argmax_args argmax_of(const tern_sample_args *sample) {
    return (tern_argmax_args){sizeof(tern_argmax_args), sample->logits, sample->tokens};
}

static void call_argmax(fixture *fx, void *state) {
    tern_argmax_args a = argmax_of(state);
    CALL(fx, argmax, &a);
}

static void expect_argmax(fixture *fx, void *state) {
    tern_argmax_args a = argmax_of(state);
    EXPECT(fx, argmax, &a);
}

/* clang-format off */
#define GREEDY {{"rows", 1, 1}, {"width", 128256, 512}, {"dtype", TERN_BF16, TERN_BF16}, \
                {"temperature_percent", 0, 0}, {"top_k", 0, 0}, {"top_p_percent", 100, 100}}

static const family sample_family = {set_up, call, expect, GREEDY};
static const family argmax_family = {set_up, call_argmax, expect_argmax, GREEDY};

#define WARM {"temperature_percent", 70, 70}
#define TOP_P {"top_p_percent", 90, 90}
#define BATCH(count) \
    {"sampling_argmax_" #count "_fwd",      &argmax_family, FORWARD, {{"rows", count, count}}}, \
    {"sampling_greedy_" #count "_fwd",      &sample_family, FORWARD, {{"rows", count, count}}}, \
    {"sampling_temperature_" #count "_fwd", &sample_family, FORWARD, {{"rows", count, count}, WARM}}, \
    {"sampling_top_p_" #count "_fwd",       &sample_family, FORWARD, {{"rows", count, count}, WARM, TOP_P}}, \
    {"sampling_top_k_p_" #count "_fwd",     &sample_family, FORWARD, \
        {{"rows", count, count}, WARM, TOP_P, {"top_k", 50, 50}}}
/* clang-format on */

static const workload sampling[] = {BATCH(1), BATCH(32)};

const suite sampling_suite = {"sampling", sampling, COUNT_OF(sampling)};
