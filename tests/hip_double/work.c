#include "tests/hip_double/work.h"

#include <stdlib.h>

void *work_create(size_t size, hipError_t (*run)(work *), void (*clean_up)(work *)) {
    work *created = allocate(size);
    *created = (work){run, clean_up, 1};
    return created;
}

void work_release(work *self) {
    if (--self->references) return;
    if (self->clean_up) self->clean_up(self);
    free(self);
}

void queue_push(queue *q, work *item) {
    queue_link *link = allocate(sizeof *link);
    link->work = item;
    item->references++;
    *(q->first ? &q->last->next : &q->first) = link;
    q->last = link;
}

work *queue_pop(queue *q) {
    queue_link *link = q->first;
    if (!link) return NULL;
    work *item = link->work;
    q->first = link->next;
    free(link);
    return item;
}

void queue_clear(queue *q) {
    while (q->first) work_release(queue_pop(q));
}
