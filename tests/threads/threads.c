/* usage: tern-threads mock|real
 * Eight threads on one device. `real` takes the one that TERN_BACKEND chooses, and exits 77 if it
 * isn't there. */
#include "api/runtime/choice.h"
#include "tests/faults/mock.h"
#include "tests/faults/step.h"
#include "tests/suite/suite.h"
#include "tests/threads/compiling.h"

enum { THREADS = 8, USAGE = 2, SKIPPED = 77 };

tern_device *device;
tern_device_info device_info = TERN_DEVICE_INFO_INIT;

static bool is_real;
static pthread_barrier_t barrier;
static atomic_int builds;
static int rounds;

/* What the threads share, besides the device. */
static tern_rope_args shared_rope;
static tern_kernel *shared_kernel;
static _Atomic(tern_buffer *) handed_on;

static const char numbering[] =
    "TK_KERNEL test(TK_GLOBAL float *x, float n) { x[tk_thread()] = n; }";

static void use_user_kernels(test_context *t, float number) {
    tern_kernel *kernels[] = {shared_kernel, kernel_of(numbering, 1, 0)};
    for (int i = 0; i < COUNT(kernels); i++) {
        tern_tensor *x = plain(t, TERN_F32, 1, NULL);
        OK(tern_kernel_launch(t->stream, kernels[i], 1,
                              (tern_argument[]){BUFFER_OF(x), VALUE_OF(number)}, 2));
        if (is_real) expect_constant(t, x, number, 0);
    }
    tern_kernel_destroy(kernels[1]);
}

/* The inputs are every thread's. */
static void use_ops_and_graphs(test_context *t) {
    tern_rope_args forward = shared_rope;
    forward.q_out = blank_like(t, forward.q);
    tern_rope_backward_args backward = small_rope_backward(t, &forward);
    tern_graph *graph;
    OK(tern_rope(t->stream, &forward));
    OK(tern_graph_begin(t->stream));
    OK(tern_rope_backward(t->stream, &backward));
    OK(tern_graph_end(t->stream, &graph));
    OK(tern_graph_launch(t->stream, graph));
    tern_graph_destroy(graph);
    if (is_real) expect_small_rope(t, &forward), expect_small_rope_backward(t, &backward);
}

/* A buffer is destroyed by another thread than the one whose stream is using it. */
static void hand_a_buffer_on(test_context *t) {
    tern_buffer *buffer;
    OK(tern_buffer_create(device, 8, &buffer));
    OK(tern_upload(t->stream, buffer, 0, "bytes", 5));
    tern_buffer_destroy(atomic_exchange(&handed_on, buffer));
}

static void fail_in_its_own_words(test_context *t, int number) {
    char words[32];
    snprintf(words, sizeof words, "rank is %d;", -1 - number);
    REFUSED(tern_stream_set_candidate(t->stream, -1 - number), words);
}

static void prepare_step(tern_stream *stream, int64_t tokens) {
    OK(tern_stream_set_preparing(stream, true));
    enqueue_step(stream, tokens);
    OK(tern_stream_set_preparing(stream, false));
}

static void *work(void *argument) {
    int number = *(const int *)argument;
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < rounds; round++) {
        tern_stream *stream;
        OK(tern_stream_create(device, &stream));
        test_context t = test_begin(stream);
        t.is_dry = !is_real;
        if (!is_real && number % 2) prepare_step(stream, 1 + (round * THREADS + number) % 300);
        use_ops_and_graphs(&t);
        use_user_kernels(&t, (float)number);
        if (!is_real) enqueue_step(stream, 1 + (round * THREADS + number) % 300);
        hand_a_buffer_on(&t);
        fail_in_its_own_words(&t, number);
        assert_true(*tern_device_compiler(device));
        OK(round % 2 ? tern_stream_wait(stream) : tern_stream_poll(stream, &(bool){false}));
        test_end(&t);
        tern_stream_destroy(stream);
    }
    return NULL;
}

static void in_threads(void *(*body)(void *)) {
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        assert_int_equal(pthread_create(&threads[i], NULL, body, &numbers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

/* Returns how many kernels it took. */
static int race(void) {
    tern_stream *stream;
    builds = 0;
    OK(tern_stream_create(device, &stream));
    test_context t = test_begin(stream);
    t.is_dry = !is_real;
    shared_rope = small_rope(&t), shared_kernel = kernel_of(numbering, 1, 16);
    in_threads(work);
    tern_buffer_destroy(atomic_exchange(&handed_on, NULL));
    tern_kernel_destroy(shared_kernel);
    tern_stream_destroy(stream);
    test_end(&t);
    return builds;
}

static void count_builds(void *context, int level, const char *line) {
    (void)context, (void)level;
    builds += !strncmp(line, "compiled ", 9) || !strncmp(line, "found ", 6);
}

static tern_device_options counting_options(void) {
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.log = "info", options.log_callback = count_builds, options.compile_threads = "3";
    return options;
}

static void race_on_each_mock(void **state) {
    (void)state;
    tern_device_options options = counting_options();
    options.cache_limit = "0", options.target = "", rounds = 40;
    for (const mock_chip *chip = mock_chips; chip < mock_chips + MOCK_CHIPS; chip++) {
        OK(tern_device_open_on(mock_backend(chip), 0, &options, &device));
        mock.lag = 3, mock.counts_duplicates = true;
        assert_true(race() > 10);
        assert_int_equal(mock.duplicates, 0);
        assert_int_equal(race(), 0);
        tern_device_close(device);
        assert_int_equal(mock.bytes, 0);
    }
}

static _Atomic(tern_device *) first_opened;
static _Atomic tern_status open_status;

/* The threads race to load the backend too. */
static void *open_and_keep_one(void *argument) {
    (void)argument;
    tern_device_options options = counting_options();
    tern_device *opened = NULL;
    pthread_barrier_wait(&barrier);
    tern_status status = tern_device_open(&options, &opened);
    if (status) puts(tern_last_error());
    if (status) open_status = status;
    if (!atomic_compare_exchange_strong(&first_opened, &(tern_device *){NULL}, opened))
        tern_device_close(opened);
    return NULL;
}

static void race_on_the_real_device(void **state) {
    (void)state;
    rounds = 10;
    assert_true(race() > 0);
    assert_int_equal(race(), 0);
}

int main(int argc, char **argv) {
    is_real = argc == 2 && !strcmp(argv[1], "real");
    if (!is_real && (argc != 2 || strcmp(argv[1], "mock") != 0))
        return fputs("usage: tern-threads mock|real\n", stderr), USAGE;
    pthread_barrier_init(&barrier, NULL, THREADS);
    const struct CMUnitTest on_mocks[] =
        {cmocka_unit_test(race_on_each_mock),
         cmocka_unit_test(kernels_of_one_call_compile_at_once),
         cmocka_unit_test(preparing_waits_for_no_kernel_until_it_ends),
         cmocka_unit_test(failure_to_compile_goes_to_the_stream_that_asked),
         cmocka_unit_test(stream_destroyed_while_preparing_leaves_its_kernels),
         cmocka_unit_test(number_of_threads_is_checked)},
                            on_real[] = {cmocka_unit_test(race_on_the_real_device)};
    if (!is_real) return cmocka_run_group_tests(on_mocks, NULL, NULL);

    in_threads(open_and_keep_one);
    device = first_opened;
    if (open_status) return !device && open_status == TERN_ERROR_UNAVAILABLE ? SKIPPED : 1;
    int failures = cmocka_run_group_tests(on_real, NULL, NULL);
    tern_device_close(device);
    return failures;
}
