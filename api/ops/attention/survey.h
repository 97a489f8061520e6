/* The map of a mask's blocks, and the keys that no query sees. */
#ifndef TERN_API_OPS_ATTENTION_SURVEY_H
#define TERN_API_OPS_ATTENTION_SURVEY_H

#include "api/ops/attention/call.h"

/* Gives the call both, if it has anything to make them from. */
tern_status tern_add_survey(tern_plan *plan, tern_attention_call *c);

#endif
