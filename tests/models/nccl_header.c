/* Our declarations of NCCL against its own header. It is only compiled. */
#include <nccl.h>

#include "models/parallel/nccl_symbols.h"

#define CHECK_TYPE(name, ours) \
    _Static_assert(sizeof(name) == sizeof(ours) && _Alignof(name) == _Alignof(ours), #name);
#define CHECK_CONSTANT(name, value) _Static_assert((name) == (value), #name);
#define REDECLARE(result, symbol, parameters)  \
    _Static_assert(sizeof &(symbol), #symbol); \
    result symbol parameters;

LM_NCCL_TYPES(CHECK_TYPE)
LM_NCCL_CONSTANTS(CHECK_CONSTANT)
LM_NCCL_FUNCTIONS(REDECLARE)
