/* The checks that every op makes on its tensors, from one table. */
#ifndef TERN_API_CORE_OPERANDS_H
#define TERN_API_CORE_OPERANDS_H

#include "api/core/tensor.h"

enum {
    TERN_ONLY_F32 = 1 << TERN_F32,
    TERN_FLOATS = 1 << TERN_F32 | 1 << TERN_F16 | 1 << TERN_BF16,
    TERN_FP8 = 1 << TERN_E4M3 | 1 << TERN_E5M2,
    TERN_INDICES = 1 << TERN_I32 | 1 << TERN_I64,
    TERN_ANY_DTYPE = (2 << TERN_LAST_DTYPE) - 2,
    TERN_OPTIONAL = 1 << 16, /* the tensor may be NULL */
    TERN_OUTPUT = 1 << 17,
    TERN_ONE_ELEMENT = 1 << 18,

    TERN_FLOAT_OUTPUT = TERN_FLOATS | TERN_OUTPUT,
    TERN_OPTIONAL_FLOATS = TERN_FLOATS | TERN_OPTIONAL,
    TERN_OPTIONAL_FLOAT_OUTPUT = TERN_FLOAT_OUTPUT | TERN_OPTIONAL,
};

typedef struct {
    const char *name;
    const tern_tensor *tensor;
    unsigned kind; /* the dtypes that it may have, and the flags */
    int place;     /* an output may be the very view of an input with the same place, unless 0 */
} tern_operand;

/* Checks that each is sound, of an allowed dtype and on the device, and that outputs overlap
 * nothing. At most 64. */
tern_status tern_check_operands(const tern_device *device, const tern_operand *operands, int count);

#define TERN_CHECK_OPERANDS(plan, ...)                                          \
    TERN_TRY(tern_check_operands((plan)->device, (tern_operand[]){__VA_ARGS__}, \
                                 TERN_COUNT(((tern_operand[]){__VA_ARGS__}))))

/* An operand of the args struct `a`, named as its field is. */
#define TERN_FIELD(field, kind, place) \
    { #field, a.field, kind, place }

/* Both pass if `tensor` is NULL. */
tern_status tern_check_shape_is(const char *name, const tern_tensor *tensor, int rank,
                                const int64_t *shape);
tern_status tern_check_dtype_is(const char *name, const tern_tensor *tensor, const char *like,
                                tern_dtype dtype);

#endif
