/* Tasks: from the table that attention_sort.tk writes, or else by arithmetic. */
#include "attention/walk.h"

TK_FUNCTION TK_GLOBAL attention_task *tasks_of_parts(const call *c, const attention_order *o) {
    return (TK_GLOBAL attention_task *)(c->scratch + o->tasks_at + TASKS_HEADER);
}

TK_FUNCTION TK_GLOBAL attention_task *sorted_tasks(const call *c, const attention_order *o) {
    return tasks_of_parts(c, o) + o->most_parts;
}

TK_FUNCTION attention_task task_of(const call *c, const attention_order *o, int sample, int block,
                                   int split) {
    int splits = SPLITS == SPLITS_ALL ? (int)o->splits.value : 1;
    attention_task task = {block_of(c, sample, block, ROWS, ROWS_ARE_KEYS),
                           sample,
                           block,
                           split,
                           splits,
                           (sample * o->blocks + block) * splits};
    return task;
}

/* Among the rows of all parts' results, the first of this head's. */
TK_FUNCTION i64 first_row_of_part(const attention_order *o, head h, int part) {
    return ((i64)part * o->heads + h.kv * (int)o->members.value + h.member) * o->part_rows;
}
