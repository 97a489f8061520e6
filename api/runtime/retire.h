/* Deferred frees. Counting references at each launch would cost every call, so a destroyed buffer
 * is numbered and retired instead. Each stream remembers the last number that it has been seen
 * idle after, and a buffer is freed once all streams have passed its own. Threads share a list. */
#ifndef TERN_API_RUNTIME_RETIRE_H
#define TERN_API_RUNTIME_RETIRE_H

#include "api/core/memory.h"

#include <pthread.h>

/* A stream's part in this. */
typedef struct tern_timeline {
    void *native;
    atomic_bool is_shared; /* the caller may put work of its own on it */
    atomic_uint_fast64_t settled;
    struct tern_timeline *next;
} tern_timeline;

typedef struct {
    const tern_backend *backend;
    void *native; /* the device */
    uint64_t device_bytes;
    pthread_mutex_t lock; /* guards the rest */
    tern_timeline *timelines;
    tern_buffer *buffers;       /* destroyed, and waiting for the streams; newest first */
    uint64_t weight;            /* of those, in bytes */
    atomic_uint_fast64_t count; /* how many there have been */
} tern_retired_list;

void tern_add_timeline(tern_retired_list *list, tern_timeline *timeline);
void tern_remove_timeline(tern_retired_list *list, tern_timeline *timeline);

static inline bool tern_polls_see_all(const tern_retired_list *list,
                                      const tern_timeline *timeline) {
    return list->backend->has_pointers || !timeline->is_shared;
}

typedef enum { TERN_IF_SETTLED, TERN_AFTER_POLLING, TERN_AFTER_WAITING } tern_patience;

void tern_retire(tern_retired_list *list, tern_buffer *buffer);
void tern_free_retired(tern_retired_list *list, tern_patience patience);

/* For what no work can be using. */
void tern_release_memory(const tern_retired_list *list, tern_memory memory, bool is_wrapped);
void tern_free_now(const tern_retired_list *list, tern_buffer *buffer);

#endif
