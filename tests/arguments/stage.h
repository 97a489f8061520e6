/* A device that poses as a chip, runs nothing, and counts what it is asked to do. Its memory is
 * only addresses, so tensors of any size cost nothing. */
#ifndef TERN_TESTS_ARGUMENTS_STAGE_H
#define TERN_TESTS_ARGUMENTS_STAGE_H

#include "backends/backend.h"
#include "tests/support/context.h"

typedef struct {
    const tern_chip *chip;
    const char *backend, *target;
} pose;

#define VAST_BYTES ((int64_t)1 << 55)
enum { VAST_BUFFERS = 256 };

extern struct stage {
    tern_device *device, *other_device;
    tern_stream *stream;
    tern_buffer *vast[VAST_BUFFERS], *foreign, *read_only; /* of VAST_BYTES each */
    tern_buffer *pinned;
    int64_t requests; /* to allocate, compile, launch or copy */
    uint64_t digest;  /* of the launches' kernels and grids */
} stage;

void open_stage(const pose *posed);
void close_stage(void);

/* A dense tensor in the middle of a vast buffer, which is another than the last ones were in. */
tern_tensor roomy(tern_dtype dtype, int rank, const int64_t *shape);

/* Calls an op, or anything made to look like one. If that is refused, it must have asked nothing of
 * the device, and left the stream as it was. */
tern_status attempt(const char *name, tern_status (*call)(tern_stream *, const void *),
                    const void *args);

/* The same check, and of the message, for any call. */
#define REFUSES(call, words)                                                  \
    do {                                                                      \
        int64_t before = stage.requests;                                      \
        REFUSED(call, words);                                                 \
        if (stage.requests != before) FAIL("a refusal gave the device work"); \
    } while (0)

/* How many attempts were refused and taken, and how long they took. */
void report_times(void);

#endif
