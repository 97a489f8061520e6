/* One AdamW step on GPT-2's tensors, all f32. The default hyper-parameters are PyTorch's. */
#include "bench/harness/fixture.h"
#include "bench/workloads/families.h"

enum { OUTER_TENSORS = 4, BLOCK_TENSORS = 12 };

/* In the order of the peer's list. The head is tied to the token embedding. */
static tensor_shape gpt2_shape(fixture *fx, int64_t i) {
    int64_t c = fixture_parameter(fx, "width");
    /* clang-format off */
    const tensor_shape outer[OUTER_TENSORS] = {
        SHAPE(fixture_parameter(fx, "vocabulary"), c), SHAPE(fixture_parameter(fx, "positions"), c),
        SHAPE(c), SHAPE(c)};                                    /* the last norm */
    const tensor_shape block[BLOCK_TENSORS] = {
        SHAPE(c), SHAPE(c), SHAPE(c), SHAPE(c),                 /* two norms */
        SHAPE(3 * c, c), SHAPE(3 * c), SHAPE(c, c), SHAPE(c),   /* attention */
        SHAPE(4 * c, c), SHAPE(4 * c), SHAPE(c, 4 * c), SHAPE(c)}; /* the MLP */
    /* clang-format on */
    return i < OUTER_TENSORS ? outer[i] : block[(i - OUTER_TENSORS) % BLOCK_TENSORS];
}

static const tern_tensor *gpt2_tensors(fixture *fx, tensor_maker *make, int64_t count) {
    tern_tensor *list = fixture_host_memory(fx, (size_t)count * sizeof *list);
    for (int64_t i = 0; i < count; i++) list[i] = *make(fx, TERN_F32, gpt2_shape(fx, i));
    return list;
}

static const tern_tensor *squared_input(fixture *fx, tern_dtype dtype, tensor_shape shape) {
    tern_multiply_args square = TERN_MULTIPLY_ARGS_INIT;
    square.a = square.b = square.out = fixture_input(fx, dtype, shape);
    CALL(fx, multiply, &square);
    return square.out;
}

static void *set_up(fixture *fx) {
    tern_adamw_args args = TERN_ADAMW_ARGS_INIT;
    args.count = (int32_t)(OUTER_TENSORS + BLOCK_TENSORS * fixture_parameter(fx, "layers"));
    args.weights = gpt2_tensors(fx, fixture_input, args.count);
    args.gradients = gpt2_tensors(fx, fixture_input, args.count);
    args.first_moments = gpt2_tensors(fx, fixture_input, args.count);
    args.second_moments = gpt2_tensors(fx, squared_input, args.count);
    args.device_steps = fixture_upload(fx, TERN_I64, SCALAR, &(int64_t){0});
    for (int64_t i = 0; i < args.count; i++) {
        const tern_tensor *w = &args.weights[i], *m = &args.first_moments[i],
                          *v = &args.second_moments[i];
        FIXTURE_MOVES(fx, &args.gradients[i], w, m, v); /* read */
        FIXTURE_MOVES(fx, w, m, v);                     /* written */
    }
    return KEEP(fx, args);
}

static void call(fixture *fx, void *state) { CALL(fx, adamw, state); }

static const tern_tensor *windows(fixture *fx, const tern_tensor *list, int64_t count, int which) {
    enum { ELEMENTS = 256 };
    tern_tensor *views = fixture_host_memory(fx, (size_t)count * sizeof *views);
    for (int64_t i = 0; i < count; i++) {
        int64_t length = count_elements(&list[i]);
        window kept = window_of_size(which, length, ELEMENTS);
        fixture_ok(fx, tern_tensor_reshape(&list[i], 1, &length, &views[i]));
        views[i] = *fixture_slice(fx, &views[i], 0, kept.start, kept.stop);
    }
    return views;
}

/* Later replays go on from this one's results. With a fixed gradient, all stay finite. */
static void expect(fixture *fx, void *state) {
    const tern_adamw_args *whole = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_adamw_args a = *whole;
        a.weights = windows(fx, a.weights, a.count, i);
        a.gradients = windows(fx, a.gradients, a.count, i);
        a.first_moments = windows(fx, a.first_moments, a.count, i);
        a.second_moments = windows(fx, a.second_moments, a.count, i);
        EXPECT(fx, adamw, &a);
    }
}

const family adamw_family = {
    set_up,
    call,
    expect,
    {{"width", 768, 64}, {"layers", 12, 2}, {"vocabulary", 50304, 512}, {"positions", 1024, 64}}};
