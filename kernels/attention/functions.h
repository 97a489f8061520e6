/* The user's functions of tern_attention_functions, and the tensors that they read. This comes
 * first, so that their bodies meet none of attention's own names. */
#define PLACE_PARAMETERS int sample, int head, int query, int key, const tk_tensor *tensors

TK_FUNCTION float users_score(float score, PLACE_PARAMETERS) {
#if HAS_SCORE_FUNCTION
#include "score"
#else
    return score;
#endif
}

TK_FUNCTION float users_derivative(float score, PLACE_PARAMETERS) {
#if HAS_DERIVATIVE_FUNCTION
#include "derivative"
#else
    return 1;
#endif
}

TK_FUNCTION int users_mask(PLACE_PARAMETERS) {
#if HAS_MASK_FUNCTION
#include "mask"
#else
    return 1;
#endif
}

/* TENSOR_KINDS has 12 bits for each: its dtype, its rank, and whether its last axis is dense. As
 * constants, they leave no branch in tk_get, and less for tk_index. */
#if TENSOR_KINDS
TK_FUNCTION tk_tensor known_tensor(tk_tensor t, int number) {
    const int kind = (int)((i64)TENSOR_KINDS >> 12 * number & 0xfff);
    t.layout.dtype = kind & 15, t.layout.rank = kind >> 4 & 15;
    TK_EACH (axis, TK_MAX_RANK)
        if (kind >> 8 && axis == t.layout.rank - 1) t.layout.strides[axis] = 1;
    return t;
}
#define TENSOR_PARAMETERS                                                        \
    , TK_TENSOR_PARAMETER(t0), TK_TENSOR_PARAMETER(t1), TK_TENSOR_PARAMETER(t2), \
        TK_TENSOR_PARAMETER(t3)
#define KNOWN(number) known_tensor(TK_TENSOR(t##number), number)
#define TENSOR_VALUES \
    , { KNOWN(0), KNOWN(1), KNOWN(2), KNOWN(3) }
#define TENSOR_MEMBER tk_tensor tensors[4];
#define TENSORS_OF(c) (c)->tensors
#else
#define TENSOR_PARAMETERS
#define TENSOR_VALUES
#define TENSOR_MEMBER
#define TENSORS_OF(c) 0
#endif
