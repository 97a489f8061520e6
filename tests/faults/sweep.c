#include "tests/faults/sweep.h"

#include "tests/faults/fault.h"

typedef enum { ONCE, FOR_A_WHILE, FOR_GOOD, DURATIONS } duration;

static struct {
    world world;
    duration duration;
    int failures;
    jmp_buf give_up;
    long strikes;       /* before the attempt */
    mock_state mock;    /* before the attempt */
    uint64_t abandoned; /* the work of attempts that failed half way */
} run;

static void expect(bool condition, const char *what, const char *complaint) {
    static const char *const kinds[] = {"no fault", "no host memory", "no device memory",
                                        "a broken driver"},
                             *const durations[] = {"once", "for a while", "for good"};
    if (condition) return;
    fault.is_armed = false, heap.watch = WATCH_NOTHING;
    FAIL("%s: %s\non %s, with %s %s from chance %ld, last in %s\nthe last error is \"%s\"", what,
         complaint, stage.name, kinds[fault.kind], durations[run.duration], fault.spared,
         fault.victim ? fault.victim : "nothing", tern_last_error());
}

void begin_attempt(void) {
    /* So that an earlier message can't pass for this call's. */
    tern_result_explain("stale");
    tern_stream_set_preparing(NULL, false);
    run.strikes = fault.strikes, run.mock = mock;
    fault.is_armed = true;
}

void disarm(void) { fault.is_armed = false; }

static bool is_victim(const char *call) { return !strcmp(fault.victim, call); }

/* The library can do without the disk cache, a look at whether memory can be freed, and the first
 * try of an allocation. */
static bool may_go_unnoticed(void) {
    return is_victim("malloc") || is_victim("load") || is_victim("stream_poll") ||
           is_victim("stream_wait") || (is_victim("allocate") && fault.kind == NO_DEVICE_MEMORY);
}

static void check_failure(tern_status status, const char *text) {
    const char *message = tern_last_error();
    bool is_half_done = strstr(message, "already enqueued");
    bool is_of_memory = fault.kind != BROKEN_DRIVER && !is_half_done;
    expect(fault.strikes > run.strikes, text, "it failed with no fault");
    expect(status == (is_of_memory ? TERN_ERROR_OUT_OF_MEMORY : TERN_ERROR_BACKEND), text,
           tern_status_name(status));
    expect(strstr(message, is_victim("malloc") ? "out of host memory" : "was made to fail"), text,
           "the message lacks the reason");
    bool is_named = !strncmp(text, "tern_", 5);
    expect(!strncmp(message, is_named ? text : "tern_", is_named ? strcspn(text, "(") : 5), text,
           "the message is of another call");
    expect(!stage.chip || is_half_done == (mock.steps != run.mock.steps), text,
           "the message doesn't say whether work was enqueued");
    run.abandoned += mock.work - run.mock.work;
}

bool end_attempt(tern_status status, tern_status wanted, const char *text) {
    disarm();
    if (status == wanted) {
        expect(fault.strikes == run.strikes || may_go_unnoticed(), text, "it hid a failure");
        return true;
    }
    check_failure(status, text);
    if (run.duration == FOR_GOOD) longjmp(run.give_up, 1);
    if (++run.failures == 2) fault.is_persistent = false;
    return false;
}

/* The device goes first, so that the others have to keep it alive. */
static void tear_down(world *w, bool owns_device) {
    fault.is_armed = true;
    if (owns_device) tern_device_close(w->device);
    tern_device_close(w->other_device);
    tern_kernel_destroy(w->kernel);
    for (int i = 0; i < COUNT(w->graphs); i++) tern_graph_destroy(w->graphs[i]);
    for (int i = 0; i < COUNT(w->events); i++) tern_event_destroy(w->events[i]);
    for (int i = COUNT(w->buffers) - 1; i >= 0; i--) tern_buffer_destroy(w->buffers[i]);
    tern_dl_tensor *dl = (tern_dl_tensor *)w->managed;
    if (dl) dl->deleter(dl);
    /* Memory can't wait for a stream that can't be waited for, so drivers finish its work. */
    tern_stream_destroy(w->other_stream);
    tern_stream_destroy(w->test.stream);
    test_end(&w->test);
    disarm();
}

static bool gets_to_its_end(void (*scenario)(world *)) {
    if (setjmp(run.give_up)) return false;
    scenario(&run.world);
    return true;
}

typedef struct {
    const char *leak;
    bool is_finished;
    uint64_t work;
} outcome;

static outcome run_once(void (*scenario)(world *), tern_device *lent, fault_kind kind, long spared,
                        duration how_long) {
    fault = (fault_plan){.kind = kind, .spared = spared, .is_persistent = how_long != ONCE};
    run.duration = how_long, run.failures = 0, run.abandoned = mock.work;
    baseline before = begin_watching();
    world *w = &run.world;
    *w = (world){.device = lent};
    if (!lent) OK(stage_open(&w->device));
    tern_stream *stream;
    OK(tern_stream_create(w->device, &stream));
    w->test = test_begin(stream), w->test.is_dry = stage.chip;
    bool is_finished = gets_to_its_end(scenario);
    tear_down(w, !lent);
    return (outcome){end_watching(before), is_finished, mock.work - run.abandoned};
}

void sweep(void (*scenario)(world *)) {
    tern_device *lent = NULL;
    if (!stage.chip) OK(stage_open(&lent));
    uint64_t work = run_once(scenario, lent, NO_FAULT, 0, ONCE).work;
    long struck_runs = 0;
    for (fault_kind kind = NO_HOST_MEMORY; kind < FAULT_KINDS; kind++)
        for (duration how_long = ONCE; how_long < DURATIONS; how_long++)
            for (long spared = 0; !spared || fault.strikes; spared++) {
                outcome o = run_once(scenario, lent, kind, spared, how_long);
                expect(!o.leak, "a leak", o.leak);
                expect(!o.is_finished || o.work == work, "the scenario", "its work has changed");
                struck_runs += fault.strikes > 0;
            }
    assert_true(struck_runs > 0);
    tern_device_close(lent);
}

void sweep_every_mock(void (*scenario)(world *)) {
    EACH_MOCK_CHIP(chip) {
        stage_mock(chip);
        sweep(scenario);
    }
}
