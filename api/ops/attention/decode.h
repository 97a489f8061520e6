/* Plans attention_decode.tk, which does a whole step of decoding a few sequences. */
#ifndef TERN_API_OPS_ATTENTION_DECODE_H
#define TERN_API_OPS_ATTENTION_DECODE_H

#include "api/ops/attention/call.h"

bool tern_suits_decode(const tern_plan *plan, const tern_attention_problem *p);

tern_status tern_add_decode(tern_plan *plan, const tern_attention_call *c);

#endif
