/* The command line. */
#ifndef MODELS_TOOL_OPTIONS_H
#define MODELS_TOOL_OPTIONS_H

#include "common/command_line.h"
#include "models/work.h"

typedef enum command { NO_COMMAND, EVAL = 1 << 0, GENERATE = 1 << 1, TRAIN = 1 << 2 } command;

typedef struct options {
    command command;
    const char *folder, *tokens;
    const char *backend;
    tern_dtype dtype;
    int64_t batch;
    int64_t length; /* 0 if not given */
    bool overwrites;

    const char *logits;

    int64_t max_new_tokens; /* 0 if not given */
    bool ignores_eos;

    int64_t steps, save_every; /* 0 if not given */
    int64_t warmup, seed;
    float rate, decay, clip;
    bool has_no_dropout, resumes;
    const char *out, *gradients;
} options;

extern const char usage[];

/* argv has at least a command. */
command_line parse_options(options *o, int argc, char **argv);

#endif
