#ifndef TERN_TESTS_FAULTS_STEP_H
#define TERN_TESTS_FAULTS_STEP_H

#include <tern/tern.h>

/* Enqueues a step of a small model, from the embedding to the loss and back, on tensors that it
 * makes and destroys. It waits for nothing. */
void enqueue_step(tern_stream *stream, int64_t tokens);

#endif
