#include "api/runtime/compiling.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

bool tern_has_job(const tern_batch *batch, const tern_compile_job *job) {
    for (int i = 0; i < batch->count; i++)
        if (batch->jobs[i] == job) return true;
    return false;
}

bool tern_add_job(tern_compiler *compiler, tern_batch *batch, tern_compile_job *job) {
    if (batch->count == batch->capacity) {
        int capacity = 2 * batch->capacity + 16;
        tern_compile_job **jobs = realloc(batch->jobs, (size_t)capacity * sizeof *jobs);
        if (!jobs) return false;
        batch->jobs = jobs, batch->capacity = capacity;
    }
    if (!batch->compiler) batch->compiler = compiler; /* which its threads read without the lock */
    batch->jobs[batch->count++] = job;
    pthread_cond_broadcast(&compiler->has_changed);
    return true;
}

static tern_compile_job *find_job(const tern_batch *batch, int state) {
    for (int i = 0; i < batch->count; i++)
        if ((int)batch->jobs[i]->state == state) return batch->jobs[i];
    return NULL;
}

static void run_job(tern_compiler *c, tern_compile_job *job) {
    job->state = TERN_JOB_RUNNING;
    pthread_mutex_unlock(&c->lock);
    job->result = c->backend->compile(c->native, c->chip, c->setup, job->source, &job->binary);
    if (job->result) snprintf(job->message, sizeof job->message, "%s", tern_result_message());
    pthread_mutex_lock(&c->lock);
    job->state = TERN_JOB_DONE;
    pthread_cond_broadcast(&c->has_changed);
}

static void run_jobs(const tern_batch *batch) {
    for (tern_compile_job *job; (job = find_job(batch, TERN_JOB_WAITING)) || !batch->is_closed;)
        if (job)
            run_job(batch->compiler, job);
        else
            pthread_cond_wait(&batch->compiler->has_changed, &batch->compiler->lock);
}

static void *work(void *argument) {
    const tern_batch *batch = argument;
    pthread_mutex_t *lock = &batch->compiler->lock;
    pthread_mutex_lock(lock);
    run_jobs(batch);
    pthread_mutex_unlock(lock);
    return NULL;
}

/* Compilers recurse deeply, and the program's signals are not for our threads. */
static bool start_thread(tern_batch *batch) {
    enum { STACK_BYTES = 16 << 20 };
    pthread_attr_t attributes;
    sigset_t all, before;
    if (pthread_attr_init(&attributes)) return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_started =
        !pthread_create(&batch->threads[batch->thread_count], &attributes, work, batch);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return is_started;
}

void tern_start_batch(tern_batch *batch, int spared) {
    while (batch->thread_count < batch->count - spared &&
           batch->thread_count < batch->compiler->most_threads - 1 && start_thread(batch))
        batch->thread_count++;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void tern_finish_batch(tern_batch *batch) {
    tern_compiler *c = batch->compiler;
    int64_t start = nanoseconds();
    batch->is_closed = true;
    pthread_cond_broadcast(&c->has_changed);
    run_jobs(batch);
    while (find_job(batch, TERN_JOB_RUNNING)) pthread_cond_wait(&c->has_changed, &c->lock);
    pthread_mutex_unlock(&c->lock);
    while (batch->thread_count) pthread_join(batch->threads[--batch->thread_count], NULL);
    pthread_mutex_lock(&c->lock);
    batch->is_closed = false;
    c->waited += nanoseconds() - start;
}
