/* Where the commands write. Only rank 0 does. */
#ifndef MODELS_TOOL_OUTPUTS_H
#define MODELS_TOOL_OUTPUTS_H

#include "models/files/destination.h"
#include "models/tool/options.h"

/* One that isn't wanted has no path. */
typedef struct outputs {
    lm_destination model, gradients;
} outputs;

/* It tidies up after killed runs, so it comes before anything is read. */
outputs find_outputs(lm_work *work, const options *o);

/* Fails if an output would destroy an input, another output, or a model without --overwrite.
 * `model_folder` is the one that is loaded. */
void check_outputs(lm_work *work, const options *o, const char *model_folder, outputs *to);

#endif
