/* The checks of attention's masks, scores and pages. */
#ifndef TERN_API_OPS_ATTENTION_OPTIONS_H
#define TERN_API_OPS_ATTENTION_OPTIONS_H

#include "api/core/operands.h"
#include "api/ops/attention/problem.h"

enum { TERN_LONGEST_SEQUENCE = 1 << 28, TERN_MASKS = TERN_OPTIONAL_FLOATS | 1 << TERN_BOOL };
enum { TERN_MOST_FUNCTION_TENSORS = 4 };

/* `theirs` may be NULL. */
tern_status tern_take_functions(const tern_attention_functions *theirs,
                                tern_attention_functions *ours);
tern_status tern_take_rope(const tern_rope_args *theirs, tern_rope_args *ours);

#define TERN_FUNCTIONS_OPERAND(functions, i)                                                    \
    {                                                                                           \
        "tensors[" #i "]", (i) < (functions)->tensor_count ? (functions)->tensors + (i) : NULL, \
            TERN_ANY_DTYPE | TERN_OPTIONAL, 0                                                   \
    }
#define TERN_FUNCTIONS_OPERANDS(f)                                                            \
    TERN_FUNCTIONS_OPERAND(f, 0), TERN_FUNCTIONS_OPERAND(f, 1), TERN_FUNCTIONS_OPERAND(f, 2), \
        TERN_FUNCTIONS_OPERAND(f, 3)

/* The problem has its sizes and sequences. With pages, `keys` becomes a sequence's capacity. */
tern_status tern_check_attention_options(tern_attention_problem *p);

#endif
