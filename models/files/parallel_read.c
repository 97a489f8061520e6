#include "models/files/parallel_read.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum { MOST_THREADS = 8, LEAST_SHARE = 1 << 20 };

typedef struct share {
    int descriptor, error;
    char *data;
    int64_t offset, left;
    pthread_t thread;
    bool has_thread;
} share;

static void *read_share(void *argument) {
    share *s = argument;
    while (s->left && !s->error) {
        ssize_t size = pread(s->descriptor, s->data, (size_t)s->left, s->offset);
        if (!size) break;
        if (size > 0)
            s->data += size, s->offset += size, s->left -= size;
        else if (errno != EINTR)
            s->error = errno;
    }
    return NULL;
}

void lm_read_in_parallel(lm_work *work, const lm_file *file, int64_t offset, void *data,
                         int64_t size) {
    if (work->status) return;
    share shares[MOST_THREADS];
    int count = (int)lm_max(lm_min(size / LEAST_SHARE, MOST_THREADS), 1);
    for (int i = 0; i < count; i++) {
        int64_t start = size * i / count, stop = size * (i + 1) / count;
        share *s = &shares[i];
        *s = (share){fileno(file->stream), 0, (char *)data + start, offset + start,
                     .left = stop - start};
        s->has_thread = i + 1 < count && !pthread_create(&s->thread, NULL, read_share, s);
        if (!s->has_thread) read_share(s);
    }
    for (const share *s = shares; s < shares + count; s++) {
        if (s->has_thread) pthread_join(s->thread, NULL);
        errno = s->error;
        if (s->error) lm_fail_with_errno(work, "read", file->path);
        if (s->left) LM_REFUSE(work, "%s is truncated", file->path);
    }
}
