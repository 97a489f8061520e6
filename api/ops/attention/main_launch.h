/* What the launches of attention_forward.tk and attention_backward.tk share. */
#ifndef TERN_API_OPS_ATTENTION_MAIN_LAUNCH_H
#define TERN_API_OPS_ATTENTION_MAIN_LAUNCH_H

#include "api/ops/attention/jobs.h"

/* Its first arguments are CALL_PARAMETERS and the order. The outputs are stacks of one dtype, and
 * may be NULL. */
tern_launch *tern_add_main_launch(tern_plan *plan, const tern_attention_call *c,
                                  const tern_attention_jobs *jobs, const char *entry,
                                  const tern_tensor *out, const tern_tensor *other_out);

/* The TK_INPUT_PARAMETER of K or V, whose tiles are so wide. */
void tern_pass_keys(tern_launch *launch, const tern_attention_call *c,
                    const tern_attention_jobs *jobs, const tern_tensor *stack, int width);

/* MASK_PARAMETER. */
void tern_pass_mask_tiles(tern_launch *launch, const tern_attention_call *c,
                          const tern_attention_jobs *jobs);

#endif
