/* The command line. */
#ifndef MODELS_TOOL_OPTIONS_H
#define MODELS_TOOL_OPTIONS_H

#include "models/work.h"

typedef enum command { EVAL = 1 << 0, GENERATE = 1 << 1, TRAIN = 1 << 2 } command;

typedef struct options {
    command command;
    const char *folder, *tokens;
    const char *backend;
    tern_dtype dtype;
    int64_t batch;
    int64_t length; /* 0 if not given */

    const char *logits;

    int64_t max_new_tokens;
    bool ignores_eos;

    int64_t steps; /* 0 if not given */
    int64_t warmup, seed;
    float rate, decay, clip;
    bool has_no_dropout;
    const char *out, *gradients;
} options;

extern const char usage[];

/* What is wrong is noted in `work`. */
options parse_options(lm_work *work, int argc, char **argv);

#endif
