/* New keys for a cache, and the rotation of them and of the queries. */
#ifndef TERN_API_OPS_ATTENTION_CACHE_H
#define TERN_API_OPS_ATTENTION_CACHE_H

#include "api/ops/attention/call.h"

/* `q` gets the queries that attention is to take: the call's own, or a rotated copy. With
 * `appends`, any new keys and values go into the cache. */
tern_status tern_add_new_tokens(tern_plan *plan, const tern_attention_call *c, bool appends,
                                tern_tensor *q);

/* Turns the gradient of the rotated queries into that of the call's own, in place. */
tern_status tern_add_unrotation(tern_plan *plan, const tern_attention_problem *p,
                                const tern_tensor *dq);

#endif
