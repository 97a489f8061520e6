/* The tile shapes of attention's two kernels, and the choice among them. */
#ifndef TERN_API_OPS_ATTENTION_SHAPES_H
#define TERN_API_OPS_ATTENTION_SHAPES_H

#include "api/ops/attention/problem.h"
#include "api/ops/common/tiles.h"

/* The constants of the two kernels. */
typedef struct {
    tern_tiling tiling;
    int team_m, block, columns, part;
    int head, value_head; /* rounded up. In forward the second is at most WIDEST_RESULT */
    int ds_at, team_rooms_at, words_at, mailbox_at;
    bool is_backward, loads_mask;
    bool q_in_registers;      /* forward */
    bool widens_in_room;      /* forward: see kernels/attention/widening.h */
    bool values_in_registers; /* backward: the rows of V or of dO */
    bool is_in_pairs;         /* backward: two teams have the same keys */
    bool finds_both;          /* backward: dK and dV fit in registers together */
    int dq_m, dq_n, dq_width; /* backward: 0 if dQ takes a pass of its own */
} tern_attention_shape;

/* `rows` are those of the longest sequence in one matrix. */
tern_status tern_choose_forward_shape(tern_plan *plan, const tern_attention_problem *p,
                                      int64_t rows, bool packs_gqa, tern_attention_shape *shape);
tern_status tern_choose_backward_shape(tern_plan *plan, const tern_attention_problem *p,
                                       bool may_add_dq, tern_attention_shape *shape);

#endif
