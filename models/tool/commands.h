/* The commands. Each prints its results, and notes a failure in `work`. */
#ifndef MODELS_TOOL_COMMANDS_H
#define MODELS_TOOL_COMMANDS_H

#include "models/tool/inputs.h"

void command_eval(lm_work *work, const options *o, const inputs *in);
void command_generate(lm_work *work, const options *o, const inputs *in);
void command_train(lm_work *work, const options *o, const inputs *in, lm_ranks *ranks);

#endif
