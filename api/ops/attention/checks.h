/* The checks of attention and of its backward. */
#ifndef TERN_API_OPS_ATTENTION_CHECKS_H
#define TERN_API_OPS_ATTENTION_CHECKS_H

#include "api/ops/attention/problem.h"

tern_status tern_check_attention(const tern_plan *plan, const tern_attention_args *args,
                                 tern_attention_problem *problem);
tern_status tern_check_attention_backward(const tern_plan *plan,
                                          const tern_attention_backward_args *backward,
                                          tern_attention_problem *problem);

#endif
