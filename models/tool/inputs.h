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

/* A model that is still on the disk. */
typedef struct stored_model {
    lm_checkpoint *checkpoint;
    lm_config config; /* with its products' packings */
    tern_dtype dtype;
} stored_model;

/* --dtype, or that command's default on the work's device. */
tern_dtype choose_dtype(lm_work *work, const options *o, const inputs *in, command which);

/* Also opens the work's device and stream, which the caller closes. */
stored_model open_model(lm_work *work, const options *o, const inputs *in);

/* Gives it memory on the device, and checks that the checkpoint can fill that. */
lm_model *place_model(lm_work *work, const stored_model *stored, tern_dtype gradient_dtype);

/* Those two, and then it reads the weights. */
lm_model *load_model(lm_work *work, const options *o, const inputs *in, tern_dtype gradient_dtype);

/* RoPE goes on past the positions that a model was trained for, but the model seldom does well. */
void warn_if_too_long(const inputs *in, int64_t length);

#endif
