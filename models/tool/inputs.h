/* What every command reads. The weights are apart, so that mistakes show before that long wait. */
#ifndef MODELS_TOOL_INPUTS_H
#define MODELS_TOOL_INPUTS_H

#include "models/files/checkpoint.h"
#include "models/parallel/ranks.h"
#include "models/tool/options.h"

typedef struct inputs {
    const char *folder; /* of the model: FOLDER, or the one that a run resumes from */
    lm_config config;
    lm_checkpoint_info info;
    lm_sequences sequences;
} inputs;

/* Rank 0 reads the tokens for all, since only it has mpirun's standard input. */
inputs read_inputs(lm_work *work, const options *o, const char *folder, lm_ranks *ranks);

/* Opens the work's device and stream, which the caller closes, and puts the model there. */
lm_model *load_model(lm_work *work, const options *o, const inputs *in, tern_dtype gradient_dtype);

/* RoPE goes on past the positions that a model was trained for, but the model seldom does well. */
void warn_if_too_long(const inputs *in, int64_t length);

#endif
