/* One AdamW step on GPT-2's tensors, all f32. The default hyper-parameters are PyTorch's. */
#include "bench/harness/trial.h"
#include "bench/workloads/families.h"

enum { OUTER_TENSORS = 4, BLOCK_TENSORS = 12 };

/* In the order of the peer's list. The head is tied to the token embedding. */
static tensor_shape gpt2_shape(trial *t, int64_t i) {
    int64_t c = trial_parameter(t, "width");
    /* clang-format off */
    const tensor_shape outer[OUTER_TENSORS] = {
        SHAPE(trial_parameter(t, "vocabulary"), c), SHAPE(trial_parameter(t, "positions"), c),
        SHAPE(c), SHAPE(c)};                                    /* the last norm */
    const tensor_shape block[BLOCK_TENSORS] = {
        SHAPE(c), SHAPE(c), SHAPE(c), SHAPE(c),                 /* two norms */
        SHAPE(3 * c, c), SHAPE(3 * c), SHAPE(c, c), SHAPE(c),   /* attention */
        SHAPE(4 * c, c), SHAPE(4 * c), SHAPE(c, 4 * c), SHAPE(c)}; /* the MLP */
    /* clang-format on */
    return i < OUTER_TENSORS ? outer[i] : block[(i - OUTER_TENSORS) % BLOCK_TENSORS];
}

static const tern_tensor *gpt2_tensors(trial *t, tensor_maker *make, int64_t count) {
    tern_tensor *list = trial_host_memory(t, (size_t)count * sizeof *list);
    for (int64_t i = 0; i < count; i++) list[i] = *make(t, TERN_F32, gpt2_shape(t, i));
    return list;
}

static const tern_tensor *squared_input(trial *t, tern_dtype dtype, tensor_shape shape) {
    tern_multiply_args square = TERN_MULTIPLY_ARGS_INIT;
    square.a = square.b = square.out = trial_input(t, dtype, shape);
    CALL(t, multiply, &square);
    return square.out;
}

static void *set_up(trial *t) {
    tern_adamw_args args = TERN_ADAMW_ARGS_INIT;
    args.count = (int32_t)(OUTER_TENSORS + BLOCK_TENSORS * trial_parameter(t, "layers"));
    args.weights = gpt2_tensors(t, trial_input, args.count);
    args.gradients = gpt2_tensors(t, trial_input, args.count);
    args.first_moments = gpt2_tensors(t, trial_input, args.count);
    args.second_moments = gpt2_tensors(t, squared_input, args.count);
    args.device_steps = trial_upload(t, TERN_I64, SCALAR, &(int64_t){0});
    for (int64_t i = 0; i < args.count; i++) {
        const tern_tensor *w = &args.weights[i], *m = &args.first_moments[i],
                          *v = &args.second_moments[i];
        TRIAL_MOVES(t, &args.gradients[i], w, m, v); /* read */
        TRIAL_MOVES(t, w, m, v);                     /* written */
    }
    return KEEP(t, args);
}

static void call(trial *t, void *state) { CALL(t, adamw, state); }

static const tern_tensor *windows(trial *t, const tern_tensor *list, int64_t count, int which) {
    enum { ELEMENTS = 256 };
    tern_tensor *views = trial_host_memory(t, (size_t)count * sizeof *views);
    for (int64_t i = 0; i < count; i++) {
        int64_t length = count_elements(&list[i]);
        window kept = window_of_size(which, length, ELEMENTS);
        trial_ok(t, tern_tensor_reshape(&list[i], 1, &length, &views[i]));
        views[i] = *trial_slice(t, &views[i], 0, kept.start, kept.stop);
    }
    return views;
}

/* Later replays go on from this one's results. With a fixed gradient, all stay finite. */
static void expect(trial *t, void *state) {
    const tern_adamw_args *whole = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_adamw_args a = *whole;
        a.weights = windows(t, a.weights, a.count, i);
        a.gradients = windows(t, a.gradients, a.count, i);
        a.first_moments = windows(t, a.first_moments, a.count, i);
        a.second_moments = windows(t, a.second_moments, a.count, i);
        EXPECT(t, adamw, &a);
    }
}

const family adamw_family = {
    set_up,
    call,
    expect,
    {{"width", 768, 64}, {"layers", 12, 2}, {"vocabulary", 50304, 512}, {"positions", 1024, 64}}};
