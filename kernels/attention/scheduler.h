/* The order of jobs. A group takes one, or if it PERSISTS one after another. */
#include "attention/tasks.h"
#include "tile.h"

/* Only a producer can wait for the room, which holds a job's own tiles. */
TK_ASSERT(TK_HAS_PRODUCER || !PERSISTS);
TK_ASSERT(sizeof(job) <= MAILBOX_BYTES);

TK_FUNCTION int has_huge_lse(const call *c, const job *j) {
    int any = 0, stop = TK_MIN(j->block.first + ROWS, j->block.queries);
    _Pragma("unroll 1") for (int query = j->block.first; query < stop; query += TK_MIN(ROWS, 16))
        any |= stats_of(c, j, j->h, query)[STAT_KINDS * COLUMNS];
    return any;
}

TK_FUNCTION int count_jobs(const call *c, const attention_order *o) {
    return SORTED ? (int)c->scratch[o->tasks_at] * o->heads : o->jobs;
}

/* A job's matrix, and its rank among that one's jobs. */
TK_FUNCTION int rank_of(const call *c, const attention_order *o, int number, int *matrix) {
    int height = (int)o->section_matrices[0].value;
    u32 section_jobs = SORTED ? c->scratch[o->tasks_at] * height : (u32)o->section_jobs.value;
    int section = (int)(SORTED ? number / section_jobs : tk_divide((u32)number, o->section_jobs));
    section = TK_MIN(section, o->last_section);
    int rank = number - section * (int)section_jobs;
    *matrix =
        section * height + tk_take(&rank, section == o->last_section ? o->section_matrices[1]
                                                                     : o->section_matrices[0]);
    return rank;
}

TK_FUNCTION void describe_job(job *j, const call *c, const attention_order *o, int matrix,
                              int rank) {
    int split = SPLITS == SPLITS_ALL ? tk_take(&matrix, o->splits) : 0;
    j->h = head_of(c, matrix, o->members);
    attention_task task;
    if (SORTED)
        task = sorted_tasks(c, o)[rank];
    else
        task = task_of(c, o, j->h.sample, o->is_reversed ? o->blocks - 1 - rank : rank, split);
    j->h.sample = task.sample, j->block = task.block;
    j->part =
        SPLITS == SPLITS_ALL || (SPLITS && task.splits > 1) ? task.first_part + task.split : -1;
    plan_walk(j, c, o, task.number);
    if (FINDS_SUMS && !has_huge_lse(c, j)) j->steps = 0;
    if (SPLITS) split_walk(j, task.split, (int)((u32)(j->steps + task.splits - 1) / task.splits));
}

TK_FUNCTION void find_job(job *j, const call *c, const attention_order *o, int number) {
    j->exists = (!PERSISTS && !SORTED) || number < count_jobs(c, o), j->steps = 0;
    if (!j->exists) return;
    int matrix, rank = rank_of(c, o, number, &matrix);
    describe_job(j, c, o, matrix, rank);
}

TK_FUNCTION job first_job(const call *c, const attention_order *o) {
    job j = {0};
    find_job(&j, c, o, tk_group());
    return j;
}

/* With a mailbox, whichever group is free takes the next job: its producer draws a ticket, and
 * tells the teams. Each job is followed by one draw, and the last draw leaves 0 for the next
 * launch. Without one, each round deals a job to each group, in turn forwards and backwards, which
 * evens out jobs that grow ever shorter. */
TK_FUNCTION void next_job(tk_ring *ring, job *j, const call *c, const attention_order *o,
                          int is_loader) {
    j->exists = 0;
    if (PERSISTS && !TK_HAS_MAILBOX) {
        int place = ++j->round % 2 ? tk_groups() - 1 - tk_group() : tk_group();
        find_job(j, c, o, j->round * tk_groups() + place);
    }
    if (!TK_HAS_MAILBOX) return;
    if (is_loader) {
        TK_GLOBAL i32 *tickets = (TK_GLOBAL i32 *)c->scratch + c->p->ticket_at;
        int ticket = tk_fetch_add(tickets, 1);
        if (ticket == count_jobs(c, o) - 1) *tickets = 0;
        find_job(j, c, o, tk_groups() + ticket);
    }
    TK_LOCAL job *mailbox = (TK_LOCAL job *)(tk_ring_room(ring) + MAILBOX_AT);
    tk_open_mailbox(ring, is_loader);
    if (is_loader)
        *mailbox = *j;
    else
        *j = *mailbox;
    tk_close_mailbox(ring, is_loader);
}
