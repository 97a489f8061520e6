/* A backend that poses as a chip. It runs nothing, and keeps the source of each kernel. */
#ifndef TERN_TESTS_GATE_RECORDER_H
#define TERN_TESTS_GATE_RECORDER_H

#include "tests/gate/chip.h"

typedef struct variant {
    struct variant *next;
    char *entry, *text;
    int dynamic_shared_bytes;
    bool divides_roughly;
    bool is_tuned;  /* a benchmark times it */
    bool is_chosen; /* to be compiled */
} variant;

typedef struct {
    variant *variants, *newest; /* oldest first */
    bool is_timing;             /* marks whatever is launched as tuned */
} recording;

/* There is one recorder: both arguments must outlive its device. */
const tern_backend *recorder_for(const chip *posed, recording *into);

void recording_free(recording *r);

#endif
