/* The order of jobs. A group takes one, or if it PERSISTS one in each round. */
#include "attention/walk.h"

/* Only a producer can wait for the room, which holds a job's own tiles. */
TK_ASSERT(TK_HAS_PRODUCER || !PERSISTS);

/* Each round deals one job to each group, in turn forwards and backwards, which evens out jobs that
 * grow ever shorter. Numbers that only pad a section are passed over. */
TK_FUNCTION void find_job(job *j, const call *c, const attention_order *o) {
    int matrix, rank;
    for (;; j->round++) {
        int number = j->round % 2 ? (j->round + 1) * tk_groups() - 1 - tk_group()
                                  : j->round * tk_groups() + tk_group();
        int section = (int)tk_divide((u32)number, o->section_jobs);
        section = TK_MIN(section, o->last_section);
        rank = number - section * (int)o->section_jobs.value;
        matrix = section * (int)o->section_matrices[0].value +
                 tk_take(&rank, section == o->last_section ? o->section_matrices[1]
                                                           : o->section_matrices[0]);
        j->exists = !PERSISTS || number < o->jobs;
        if (!PERSISTS || !j->exists || rank < o->blocks) break;
    }
    j->split = SPLITS ? tk_take(&matrix, o->splits) : 0;
    j->h = head_of(c, matrix, o->members);
    j->block =
        block_of(c, j->h.sample, o->is_reversed ? o->blocks - 1 - rank : rank, ROWS, ROWS_ARE_KEYS);
    plan_walk(j, c, o);
}

TK_FUNCTION job first_job(const call *c, const attention_order *o) {
    job j;
    j.round = 0;
    find_job(&j, c, o);
    return j;
}

TK_FUNCTION void next_job(job *j, const call *c, const attention_order *o) {
    j->exists = 0, j->round++;
    if (PERSISTS) find_job(j, c, o);
}
