/* What all launches of one call of attention, or of its backward, share. */
#ifndef TERN_API_OPS_ATTENTION_CALL_H
#define TERN_API_OPS_ATTENTION_CALL_H

#include "api/ops/attention/shapes.h"
#include "kernels/attention/params.h"

typedef struct {
    tern_attention_problem problem;
    tern_attention_shape shape;
    attention_params params;
    int packs_gqa;
    tern_buffer *map; /* of the mask's blocks, once there is one */
} tern_attention_call;

/* Fills in `params` from the problem, but for the pitches, the map and the places in scratch. */
void tern_describe_call(tern_attention_call *c);

/* `t` may be NULL, or have no dtype. */
attention_table tern_attention_table(const tern_tensor *t);

/* So many words of scratch, as an offset for attention_params. */
int64_t tern_add_words(tern_plan *plan, int64_t count);

/* The definitions of kernels/attention/call.h, and CALL_PARAMETERS. Only a kernel that
 * `runs_functions` is compiled with the user's. */
void tern_pass_call(tern_launch *launch, const tern_attention_call *c, bool runs_functions);

/* SCALES_PARAMETERS. */
void tern_pass_cache_scales(tern_launch *launch, const tern_attention_problem *p);

/* The definitions of kernels/attention/masks.h. */
void tern_define_masks(tern_launch *launch, const tern_attention_call *c);

/* The blocks of `size` queries or keys in one matrix. */
int64_t tern_count_blocks(const tern_attention_call *c, bool of_keys, int size);

/* PACKING_PARAMETERS and their definitions. */
void tern_pass_packing(tern_launch *launch, const tern_attention_call *c, int64_t blocks, int size);

/* If sequences are packed, the launches after this find those blocks in a new table. */
tern_status tern_add_blocks(tern_plan *plan, tern_attention_call *c, bool of_keys, int size);

#endif
