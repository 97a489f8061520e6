/* Where the commands write. */
#ifndef MODELS_TOOL_OUTPUTS_H
#define MODELS_TOOL_OUTPUTS_H

#include "models/tool/options.h"

/* Fails if an output would destroy an input or another output, or if a folder can't be saved. */
void check_outputs(lm_work *work, const options *o);

#endif
