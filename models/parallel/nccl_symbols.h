/* What we use of NCCL, which RCCL has under the same names. tests/models/nccl_header.c checks the
 * lists against NCCL's header. */
#ifndef MODELS_PARALLEL_NCCL_SYMBOLS_H
#define MODELS_PARALLEL_NCCL_SYMBOLS_H

typedef struct lm_nccl_id {
    char bytes[128];
} lm_nccl_id;

/* clang-format off */
#define LM_NCCL_TYPES(X) \
    X(ncclResult_t, int) \
    X(ncclDataType_t, int) \
    X(ncclRedOp_t, int) \
    X(ncclUniqueId, lm_nccl_id) \
    X(ncclComm_t, void *) \
    X(cudaStream_t, void *)

#define LM_NCCL_CONSTANTS(X) \
    X(ncclSuccess, 0) \
    X(ncclSum, 0) \
    X(ncclFloat32, 7)

#define LM_NCCL_FUNCTIONS(X) \
    X(const char *, ncclGetErrorString, (ncclResult_t)) \
    X(ncclResult_t, ncclGetUniqueId, (ncclUniqueId *)) \
    X(ncclResult_t, ncclCommInitRank, (ncclComm_t *, int, ncclUniqueId, int)) \
    X(ncclResult_t, ncclCommGetAsyncError, (ncclComm_t, ncclResult_t *)) \
    X(ncclResult_t, ncclCommDestroy, (ncclComm_t)) \
    X(ncclResult_t, ncclGroupStart, (void)) \
    X(ncclResult_t, ncclGroupEnd, (void)) \
    X(ncclResult_t, ncclAllReduce, \
      (const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t, cudaStream_t))
/* clang-format on */

#define LM_DECLARE_TYPE(name, ours) typedef ours name;
#define LM_DECLARE_CONSTANT(name, value) enum { name = (value) };

#endif
