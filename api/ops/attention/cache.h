/* New keys for a cache, and the rotation of them and of the queries. */
#ifndef TERN_API_OPS_ATTENTION_CACHE_H
#define TERN_API_OPS_ATTENTION_CACHE_H

#include "api/ops/attention/call.h"

/* `q` gets the queries that attention is to take: the call's own, or a rotated copy. With
 * `appends`, any new keys and values go into the cache. */
tern_status tern_add_new_tokens(tern_plan *plan, const tern_attention_call *c, bool appends,
                                tern_tensor *q);

/* If the call has `rope`, these two get rotated copies of its tensors. `new_k` may be NULL. */
tern_status tern_add_rotation(tern_plan *plan, const tern_attention_problem *p, tern_tensor *q,
                              tern_tensor *new_k);

/* For a kernel that rotates them itself: gives the call's `rope`, with `rotated` resolved. */
tern_status tern_check_rotation(tern_plan *plan, const tern_attention_problem *p,
                                tern_rope_args *rope);

/* Turns the gradient of the rotated queries into that of the call's own, in place. */
tern_status tern_add_unrotation(tern_plan *plan, const tern_attention_problem *p,
                                const tern_tensor *dq);

#endif
