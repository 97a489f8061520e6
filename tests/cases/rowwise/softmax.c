#include "tests/cases/choices.h"
#include "tests/support/exact.h"

void random_softmax(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    form f = any_form(t, 1);
    tern_softmax_args forward = TERN_SOFTMAX_ARGS_INIT;
    forward.x = any_logits(t, f), forward.out = any_output_or(t, f, forward.x);
    if (seed % 2 == 0) {
        check_softmax(t, &forward);
        return;
    }
    write_exact(t, (reference_call){expect_softmax, &forward});
    tern_softmax_backward_args a = TERN_SOFTMAX_BACKWARD_ARGS_INIT;
    a.out = forward.out, a.dout = any_uniform(t, f, -3, 3);
    a.dx = any_output_or(t, f, chance(t, 50) ? a.out : a.dout);
    check_softmax_backward(t, &a);
}
