#include "tests/cases/choices.h"

static void activation(test_context *t, form f) {
    tern_activation_args a = TERN_ACTIVATION_ARGS_INIT;
    a.activation = any_activation(t);
    a.x = any_input(t, maybe_reduced(t, f)), a.out = any_output_or(t, f, a.x);
    check_activation(t, &a);
}

static void activation_backward(test_context *t, form f) {
    tern_activation_backward_args a = TERN_ACTIVATION_BACKWARD_ARGS_INIT;
    a.activation = any_activation(t);
    a.x = any_input(t, f), a.dout = any_input(t, maybe_reduced(t, f));
    a.dx = any_output_or(t, f, chance(t, 50) ? a.x : a.dout);
    check_activation_backward(t, &a);
}

static form doubled(form f) { return f.shape[f.rank - 1] *= 2, f; }

static void split(test_context *t, const tern_tensor *fused, const tern_tensor **gate,
                  const tern_tensor **up) {
    int64_t width = fused->shape[fused->rank - 1] / 2;
    *gate = sliced(t, fused, -1, 0, width), *up = sliced(t, fused, -1, width, 2 * width);
}

static void draw_gate_and_up(test_context *t, form f, const tern_tensor **gate,
                             const tern_tensor **up) {
    if (f.rank && chance(t, 50))
        split(t, any_terms(t, doubled(f), form_count(f)), gate, up);
    else
        *gate = any_input(t, f), *up = any_input(t, maybe_reduced(t, f));
}

static void swiglu(test_context *t, form f) {
    tern_swiglu_args a = TERN_SWIGLU_ARGS_INIT;
    draw_gate_and_up(t, f, &a.gate, &a.up);
    a.out = any_output_or(t, f, chance(t, 50) ? a.gate : a.up);
    check_swiglu(t, &a);
}

static void swiglu_backward(test_context *t, form f) {
    tern_swiglu_backward_args a = TERN_SWIGLU_BACKWARD_ARGS_INIT;
    draw_gate_and_up(t, f, &a.gate, &a.up);
    a.dout = any_input(t, maybe_reduced(t, f));
    if (f.rank && chance(t, 40))
        split(t, any_output(t, doubled(f)), &a.dgate, &a.dup);
    else
        a.dgate = any_output_or(t, f, a.gate),
        a.dup = any_output_or(t, f, chance(t, 50) ? a.up : a.dout);
    check_swiglu_backward(t, &a);
}

void random_activation(test_context *t, uint64_t seed) {
    static void (*const ops[])(test_context *, form) = {activation, swiglu_backward,
                                                        activation_backward, swiglu};
    begin_case(t, __func__, seed);
    ops[seed % COUNT(ops)](t, any_form(t, 0));
}
