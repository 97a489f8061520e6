/* In forward with TK_OVERLAPS, a team skips the steps that hide all its scores: past its corner,
 * or before its window. It still takes their turns and slots, which the other teams count on. */
#include "attention/forward_loads.h"

typedef struct {
    int first, stop;
} step_range;

/* The slots of masks and of dropout's hashes follow no simple rule, so there a team takes all. */
#define SKIPS_STEPS (TK_TEAMS > 1 && !FOLLOWS_LISTS && !DROPS)

/* The job's steps in which a team sees any key, and at least one. */
TK_FUNCTION step_range steps_of_team(const call *c, const job *j, int team) {
    step_range own = {0, j->steps};
    if (!SKIPS_STEPS) return own;
    int first = j->block.first + team * TEAM_M;
    u32 start = TK_MAX(least_index(c, first) + j->low - j->first_column, 0);
    u32 last = TK_MAX(greatest_index(c, j, first, TEAM_M) + j->high - j->first_column, 0);
    own.first = TK_MIN((int)(start / COLUMNS), j->steps - 1);
    own.stop = first < row_count(j) ? TK_MIN((int)(last / COLUMNS) + 1, j->steps) : 0;
    own.stop = TK_MAX(own.stop, own.first + 1);
    return own;
}

TK_FUNCTION void skip_turn(tk_ring *ring) { tk_wait_for_turn(ring), tk_pass_turn(ring); }

TK_FUNCTION void skip_slots(tk_ring *ring, loader *l, int count) {
    _Pragma("unroll 1") for (int i = 0; i < count; i++) NEXT_SLOT, tk_ring_release(ring);
}

/* Each step but a job's first has a turn, a K and a V. */
TK_FUNCTION void skip_steps(tk_ring *ring, loader *l, int count) {
    _Pragma("unroll 1") for (int i = 0; i < count; i++) skip_turn(ring), skip_slots(ring, l, 2);
}
