/* The commands. Each prints its results, and notes a failure in `work`. */
#ifndef MODELS_TOOL_COMMANDS_H
#define MODELS_TOOL_COMMANDS_H

#include "models/tool/inputs.h"
#include "models/tool/outputs.h"

void command_eval(lm_work *work, const options *o, const inputs *in);
void command_generate(lm_work *work, const options *o, const inputs *in);
void command_converse(lm_work *work, const options *o, const inputs *in);
void command_pack(lm_work *work, const options *o, const inputs *in);
/* Gives the signal that stopped it early, or 0. */
int command_train(lm_work *work, const options *o, const inputs *in, outputs *to, lm_ranks *ranks);

#endif
