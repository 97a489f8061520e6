/* Times each workload's candidate schedules, to settle the planners' tables or to save the
 * winners. Only those that are saved are checked. */
#include "bench/cli/output.h"
#include "bench/commands/commands.h"
#include "bench/timing/statistics.h"
#include "bench/timing/timed_device.h"
#include "bench/workloads/names.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 7 };
static const double worthwhile_ratio = 1.02; /* a smaller gain may be noise */

typedef struct candidate {
    int rank;
    char name[128];
    tern_graph *graph;
    double seconds[1 + ROUNDS], median; /* the first round warms up */
} candidate;

static int record_candidates(fixture *fx, candidate *all, int most) {
    tern_stream *stream = fx->context->stream;
    int count = 0;
    for (; count < most && fixture_ok(fx, tern_stream_set_candidate(stream, count + 1)); count++) {
        candidate *c = &all[count];
        *c = (candidate){.rank = count + 1, .graph = record_calls(fx)};
        if (!snprintf(c->name, sizeof c->name, "%s", tern_stream_candidate_name(stream))) {
            tern_graph_destroy(c->graph);
            break;
        }
    }
    tern_stream_set_candidate(stream, 0);
    return count;
}

static int faster_first(const void *a, const void *b) {
    double x = ((const candidate *)a)->median, y = ((const candidate *)b)->median;
    return (x > y) - (x < y);
}

/* Returns how much slower than the winner the planner's own choice is. */
static double report(const char *workload_name, candidate *all, int count) {
    for (int i = 0; i < count; i++)
        all[i].median = statistics_of(all[i].seconds + 1, ROUNDS).median;
    double chosen = all->median;
    qsort(all, (size_t)count, sizeof *all, faster_first);
    printf("%s: the planner's choice takes %.3f times as long as the winner\n", workload_name,
           chosen / all->median);
    for (int i = 0; i < count; i++)
        printf("  %10.1f us  rank %-3d %s\n", all[i].median * 1e6, all[i].rank, all[i].name);
    fflush(stdout);
    return chosen / all->median;
}

/* One that doesn't win clearly gives way to the planner's, which undoes an earlier save. */
static void save(const stopwatch *watch, fixture *fx, int rank) {
    tern_stream *stream = watch->context->stream;
    tern_stream_set_candidate(stream, rank);
    if (rank > 1) check_workload(watch, fx->workload, fx);
    tern_stream_set_candidate(stream, 0);
    if (fx->outcome) return;

    /* Apart from the calls that setting up and checking make. */
    *fx = (fixture){.context = watch->context, .workload = fx->workload, .small = watch->small};
    fixture_set_up(fx);
    tern_stream_set_candidate(stream, rank);
    tern_graph_destroy(record_calls(fx));
    if (!fx->outcome && fixture_ok(fx, tern_stream_save_candidate(stream)))
        printf("  saved rank %d\n", rank);
    tern_stream_set_candidate(stream, 0);
    fixture_free(fx);
}

/* Returns report's ratio, or 0 if the workload has no candidates or failed. */
static double tune(stopwatch *watch, fixture *fx, const options *o) {
    candidate all[MAX_CANDIDATES];
    fixture_set_up(fx);
    /* All its products would have to share one rank. */
    bool is_model = fx->work.device_bytes;
    int count = o->saves && is_model ? 0 : record_candidates(fx, all, (int)o->candidates);
    /* In turns, so that all meet the device at the same heat. */
    for (int round = 0; round <= ROUNDS; round++)
        for (int i = 0; i < count; i++) all[i].seconds[round] = time_round(watch, fx, all[i].graph);
    for (int i = 0; i < count; i++) tern_graph_destroy(all[i].graph);
    fixture_free(fx);
    if (!count || fx->outcome) return 0;
    double ratio = report(fx->workload->name, all, count);
    if (o->saves) save(watch, fx, ratio > worthwhile_ratio ? all->rank : 1);
    return ratio;
}

int command_tune(const options *o) {
    timed_device timed;
    bool failed = timed_device_open(&timed, o->backends[0], o->method) != TERN_OK,
         is_open = !failed;
    if (failed)
        complain("%s", timed.failure);
    else
        printf("%s, target %s\n", timed.context.info.name, timed.context.info.target);
    tally ratios = {0};
    for (size_t i = 0; is_open && i < json_array_size(o->workloads); i++) {
        named_workload found;
        workload_find(text_in(o->workloads, i), &found);
        fixture fx = {
            .context = &timed.context, .workload = &found.workload, .small = timed.watch.small};
        tally_add(&ratios, tune(&timed.watch, &fx, o));
        if (fx.outcome) complain("%s: %s", found.name, fx.message);
        failed |= fx.outcome && fx.outcome != FIXTURE_TOO_LARGE;
    }
    if (ratios.count)
        printf("geometric mean of %d: %.3f\n", ratios.count, geometric_mean(ratios));
    else if (!failed)
        puts("none of these workloads has candidates");
    timed_device_close(&timed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
