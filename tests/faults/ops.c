/* Faults in each op, on the suite's random cases. */
#include "tests/cases/cases.h"
#include "tests/faults/sweep.h"

typedef enum { DIRECTLY, PREPARED, RECORDED, WAYS } way;

static struct {
    const case_family *family;
    uint64_t seed;
    way way;
    world *world; /* NULL while the case is only asked for its op */
    char op[64];
} current;

static void call_in_its_way(tern_stream *stream, test_op op, const void *args) {
    tern_graph **graph = current.world->graphs;
    if (current.way == RECORDED) {
        RECORD(stream, graph, STEP(op.call(stream, args)));
        STEP(tern_graph_launch(stream, *graph));
        DESTROY(tern_graph_destroy, *graph);
        return;
    }
    if (current.way == PREPARED) {
        uint64_t steps = mock.steps;
        OK(tern_stream_set_preparing(stream, true));
        STEP(op.call(stream, args));
        STEP(tern_stream_set_preparing(stream, false));
        assert_int_equal(mock.steps, steps);
    }
    STEP(op.call(stream, args));
}

/* Stands in for test_check: see CMakeLists.txt. */
void __wrap_test_check(test_context *t, test_op op, const void *args) {
    if (current.world) {
        call_in_its_way(t->stream, op, args);
    } else {
        REFUSED(op.call(NULL, args), "stream is NULL");
        sscanf(tern_last_error(), "%63[^:]", current.op);
    }
}

static void run_case(world *w) {
    current.world = w;
    current.family->run(&w->test, current.seed);
}

static void find_op(void) {
    tern_device *opened;
    tern_stream *stream;
    OK(stage_open(&opened));
    OK(tern_stream_create(opened, &stream));
    test_context t = test_begin(stream);
    t.is_dry = true, current.world = NULL;
    current.family->run(&t, current.seed);
    test_end(&t);
    tern_stream_destroy(stream);
    tern_device_close(opened);
}

typedef struct {
    struct {
        char name[sizeof current.op];
        int cases;
    } ops[OP_COUNT];
    int count;
} tally;

/* Returns how many cases of the current op came before this one. */
static int count_case(tally *seen) {
    int i = 0;
    while (i < seen->count && strcmp(seen->ops[i].name, current.op) != 0) i++;
    assert_in_range(i, 0, OP_COUNT - 1);
    if (i == seen->count) memcpy(seen->ops[seen->count++].name, current.op, sizeof current.op);
    return seen->ops[i].cases++;
}

/* The chips take turns, and the full run gives each op a case on each, several times over. */
MOCK_TEST(every_op_survives_every_fault_directly_prepared_and_recorded) {
    enum { SEEDS = 300 };
    int cases_of_each = getenv("TERN_TEST_FULL") ? 3 * MOCK_CHIPS : 1;
    tally seen = {0};
    stage_mock(mock_chips);
    for (current.family = case_families; current.family->name; current.family++)
        for (current.seed = 0; current.seed < SEEDS; current.seed++) {
            find_op();
            int earlier = count_case(&seen);
            if (earlier >= cases_of_each) continue;
            stage_mock(&mock_chips[(cases_of_each > 1 ? earlier : seen.count) % MOCK_CHIPS]);
            for (current.way = DIRECTLY; current.way < WAYS; current.way++) sweep(run_case);
        }
    assert_int_equal(seen.count, OP_COUNT);
}
