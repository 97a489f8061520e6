/* Times each workload's candidate schedules, to settle the planners' tables. Nothing is checked. */
#include "bench/cli/output.h"
#include "bench/commands/commands.h"
#include "bench/timing/station.h"
#include "bench/timing/statistics.h"
#include "bench/workloads/names.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 7 };

typedef struct candidate {
    int rank;
    char name[128];
    tern_graph *graph;
    double seconds[1 + ROUNDS], median; /* the first round warms up */
} candidate;

static int record_candidates(trial *t, candidate *all, int most) {
    tern_stream *stream = t->rig->stream;
    int count = 0;
    for (; count < most && trial_ok(t, tern_stream_set_candidate(stream, count + 1)); count++) {
        candidate *c = &all[count];
        *c = (candidate){.rank = count + 1, .graph = record_calls(t)};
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

/* Returns report's ratio, or 0 if the workload has no candidates or failed. */
static double tune(stopwatch *watch, trial *t, int most) {
    candidate all[MAX_CANDIDATES];
    trial_set_up(t);
    int count = record_candidates(t, all, most);
    /* In turns, so that all meet the device at the same heat. */
    for (int round = 0; round <= ROUNDS; round++)
        for (int i = 0; i < count; i++) all[i].seconds[round] = time_round(watch, t, all[i].graph);
    for (int i = 0; i < count; i++) tern_graph_destroy(all[i].graph);
    trial_free(t);
    return count && !t->outcome ? report(t->workload->name, all, count) : 0;
}

int command_tune(const options *o) {
    station s;
    bool failed = station_open(&s, o->backends[0], o->method) != TERN_OK, is_open = !failed;
    if (failed)
        complain("%s", s.failure);
    else
        printf("%s, target %s\n", s.rig.info.name, s.rig.info.target);
    tally ratios = {0};
    for (size_t i = 0; is_open && i < json_array_size(o->workloads); i++) {
        named_workload found;
        workload_find(text_in(o->workloads, i), &found);
        trial t = {.rig = &s.rig, .workload = &found.workload, .small = s.watch.small};
        tally_add(&ratios, tune(&s.watch, &t, (int)o->candidates));
        if (t.outcome) complain("%s: %s", found.name, t.message);
        failed |= t.outcome && t.outcome != TRIAL_TOO_LARGE;
    }
    if (ratios.count)
        printf("geometric mean of %d: %.3f\n", ratios.count, geometric_mean(ratios));
    else if (!failed)
        puts("none of these workloads has candidates");
    station_close(&s);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
