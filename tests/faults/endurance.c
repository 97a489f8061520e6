/* Over many steps of changing lengths, what the library holds levels off. */
#include "tests/faults/stage.h"
#include "tests/faults/step.h"

#include <unistd.h>

static int steps(void) { return getenv("TERN_TEST_FULL") ? 100000 : 10000; }

typedef struct {
    long kernels, blocks, graphs, device_bytes, host_bytes, resident_bytes;
} holdings;

static long resident_bytes(void) {
    char line[128] = "", *second = line;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file) FAIL("cannot open /proc/self/statm");
    assert_true(fgets(line, sizeof line, file) && strtol(line, &second, 10));
    fclose(file);
    return strtol(second, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void raise_to(long *peak, long now) { *peak = now > *peak ? now : *peak; }

/* Lengths of each order of magnitude are as likely as those of the next. */
static int64_t any_length(test_context *t, int longest_bits) {
    return pick(t, 1, INT64_C(1) << pick(t, 0, longest_bits));
}

/* Returns the most that was held after any step. Every eighth is a graph that is used once. */
static holdings run_steps(test_context *t, int count, int longest_bits, int steps_between_waits) {
    holdings peak = {0};
    for (int i = 1; i <= count; i++) {
        tern_graph *graph = NULL;
        bool is_recorded = i % 8 == 0;
        if (is_recorded) OK(tern_graph_begin(t->stream));
        enqueue_step(t->stream, any_length(t, longest_bits));
        if (is_recorded) OK(tern_graph_end(t->stream, &graph));
        if (is_recorded) OK(tern_graph_launch(t->stream, graph));
        tern_graph_destroy(graph);
        if (i % steps_between_waits == 0) OK(tern_stream_wait(t->stream));
        raise_to(&peak.kernels, alive.kernels), raise_to(&peak.blocks, alive.blocks);
        raise_to(&peak.graphs, alive.graphs), raise_to(&peak.host_bytes, heap.bytes);
        raise_to(&peak.device_bytes, (long)mock.bytes);
    }
    peak.resident_bytes = resident_bytes();
    return peak;
}

/* Sets the second half of the steps against the first. */
static void expect_to_level_off(int longest_bits, int steps_between_waits) {
    baseline before = begin_watching();
    tern_device *opened;
    tern_stream *stream;
    OK(stage_open(&opened));
    OK(tern_stream_create(opened, &stream));
    test_context t = test_begin(stream);
    holdings early = run_steps(&t, steps() / 2, longest_bits, steps_between_waits),
             late = run_steps(&t, steps() / 2, longest_bits, steps_between_waits);
    tern_stream_destroy(stream);
    tern_device_close(opened);
    const char *leak = end_watching(before);
    if (leak) FAIL("on %s there is a leak of %s", stage.name, leak);
    print_message("%s: %ld kernels, %ld blocks, %ld KiB on the host\n", stage.name, late.kernels,
                  late.blocks, late.host_bytes >> 10);

    assert_int_equal(late.kernels, early.kernels);
    /* A peak depends on which lengths happened to be in flight together. */
    assert_in_range(late.blocks, 1, early.blocks * 5 / 4);
    assert_in_range(late.graphs, 0, early.graphs * 5 / 4);
    assert_in_range(late.device_bytes, 0, early.device_bytes * 5 / 4);
    assert_in_range(late.host_bytes, 1, early.host_bytes * 5 / 4);
    /* The driver's own memory. A leak of 100 bytes a step would be more. */
    if (!stage.chip) assert_in_range(late.resident_bytes, 1, early.resident_bytes + (4 << 20));
}

MOCK_TEST(memory_and_kernels_level_off) {
    EACH_MOCK_CHIP(chip) {
        if (chip != mock_chips && !getenv("TERN_TEST_FULL")) break;
        stage_mock(chip);
        expect_to_level_off(13, 1);
    }
}

/* Its stream is never seen idle. */
MOCK_TEST(memory_levels_off_in_a_program_that_never_waits) {
    stage_mock(mock_chips);
    mock.capacity = UINT64_C(4) << 30, mock.lag = 100;
    expect_to_level_off(13, steps());
}

REAL_TEST(memory_and_kernels_level_off_with_a_driver) {
    if (!getenv("TERN_TEST_FULL") || !(is_real_gpu() || device_info.is_cpu)) skip();
    stage_real_device();
    expect_to_level_off(device_info.is_cpu ? 5 : 11, 1);
}
