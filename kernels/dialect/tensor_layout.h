/* How a tensor of any rank is described to a user's code. The host includes this too. */
#ifndef TK_DIALECT_TENSOR_LAYOUT_H
#define TK_DIALECT_TENSOR_LAYOUT_H

enum { TK_MAX_RANK = 8 };

/* Past its rank, sizes are 1 and strides 0. */
typedef struct {
    i64 offset, shape[TK_MAX_RANK], strides[TK_MAX_RANK];
    i32 rank, dtype;
} tk_tensor_layout;

#endif
