/* The command line. */
#ifndef MODELS_TOOL_OPTIONS_H
#define MODELS_TOOL_OPTIONS_H

#include "common/command_line.h"
#include "models/work.h"

typedef enum command {
    NO_COMMAND,
    EVAL = 1 << 0,
    GENERATE = 1 << 1,
    TRAIN = 1 << 2,
    CONVERSE = 1 << 3,
    PACK = 1 << 4
} command;

/* For a setting of sampling that isn't given. */
enum { FOLDERS_SETTING = -1 };

typedef struct options {
    command command;
    const char *folder, *tokens;
    const char *backend;
    tern_dtype dtype;          /* 0 if not given, but in train */
    tern_weight_kind quantize; /* or 0 */
    int64_t batch;
    int64_t length; /* 0 if not given */
    bool overwrites;

    const char *logits;

    int64_t max_new_tokens, cache_tokens; /* 0 if not given */
    bool ignores_eos, shows_timing, is_dry_run;
    float temperature, top_p, min_p;
    int64_t top_k;

    const char *chip;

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
