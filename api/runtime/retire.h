/* Deferred frees. Counting references at each launch would cost every call, so a destroyed buffer
 * is numbered and retired instead. Each stream remembers the last number that it has been seen
 * idle after, and a buffer is freed once all streams have passed its own. */
#ifndef TERN_API_RUNTIME_RETIRE_H
#define TERN_API_RUNTIME_RETIRE_H

#include <tern/base.h>

typedef enum { TERN_IF_SETTLED, TERN_AFTER_POLLING, TERN_AFTER_WAITING } tern_patience;

void tern_retire(tern_buffer *buffer);
void tern_free_retired(tern_device *device, tern_patience patience);

#endif
