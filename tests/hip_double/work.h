/* A piece of work, and a queue of them. One piece may be in many graphs and streams at once. */
#ifndef HIP_DOUBLE_WORK_H
#define HIP_DOUBLE_WORK_H

#include "tests/hip_double/base.h"

/* The first member of each kind of work. */
typedef struct work work;
struct work {
    hipError_t (*run)(work *self);
    void (*clean_up)(work *self); /* may be NULL */
    int references;
};

/* `size` zeroed bytes, with one reference. */
void *work_create(size_t size, hipError_t (*run)(work *), void (*clean_up)(work *));
void work_release(work *self);

typedef struct queue_link {
    work *work;
    struct queue_link *next;
} queue_link;

typedef struct {
    queue_link *first, *last;
} queue;

/* A queue holds references of its own. queue_pop hands one over, or gives NULL. */
void queue_push(queue *q, work *item);
work *queue_pop(queue *q);
void queue_clear(queue *q);

#endif
