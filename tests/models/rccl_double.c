/* A test double of RCCL, over MPI and the double of HIP. It insists on the right current device and
 * on a GPU for each rank, and does a group's sums only at its end. The rank in
 * RCCL_DOUBLE_FAILING_RANK fails to sum, and leaves the others waiting. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "models/parallel/nccl_symbols.h"
#include "tests/hip_double/api.h"

LM_NCCL_TYPES(LM_DECLARE_TYPE)
LM_NCCL_CONSTANTS(LM_DECLARE_CONSTANT)
#define DECLARE(result, symbol, parameters) result symbol parameters;
LM_NCCL_FUNCTIONS(DECLARE)

enum { SYSTEM_ERROR = 2, INVALID_USAGE = 5, MOST_SUMS = 256 };

static const ncclUniqueId the_id = {"the double's id"};
static struct { int rank, count, device; } communicator;

static struct sum {
    const void *from;
    void *to;
    size_t count;
    hipStream_t stream;
} group[MOST_SUMS];
static int group_size = -1; /* outside a group */

static int current_device(void) {
    int device = -1;
    hipGetDevice(&device);
    return device;
}

const char *ncclGetErrorString(ncclResult_t result) {
    return result == SYSTEM_ERROR ? "unhandled system error" : "invalid usage";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    *id = the_id;
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *made, int count, ncclUniqueId id, int rank) {
    if (memcmp(&id, &the_id, sizeof id) != 0 || rank < 0 || rank >= count) return INVALID_USAGE;
    communicator.rank = rank, communicator.count = count, communicator.device = current_device();
    unsigned devices = 1u << communicator.device;
    if (count > 1) MPI_Allreduce(MPI_IN_PLACE, &devices, 1, MPI_UNSIGNED, MPI_BOR, MPI_COMM_WORLD);
    *made = &communicator;
    return __builtin_popcount(devices) == count ? ncclSuccess : INVALID_USAGE;
}

static ncclResult_t check(ncclComm_t given) {
    bool is_sound =
        given == &communicator && communicator.count && communicator.device == current_device();
    return is_sound ? ncclSuccess : INVALID_USAGE;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t given, ncclResult_t *state) {
    *state = ncclSuccess;
    return check(given);
}

ncclResult_t ncclCommDestroy(ncclComm_t given) {
    ncclResult_t result = check(given);
    communicator.count = 0;
    return result;
}

ncclResult_t ncclGroupStart(void) {
    if (group_size >= 0) return INVALID_USAGE;
    group_size = 0;
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t given, cudaStream_t stream) {
    const char *failing = getenv("RCCL_DOUBLE_FAILING_RANK");
    if (failing && strtol(failing, NULL, 10) == communicator.rank) return SYSTEM_ERROR;
    if (check(given) || type != ncclFloat32 || op != ncclSum || !stream || group_size < 0 ||
        group_size == MOST_SUMS)
        return INVALID_USAGE;
    group[group_size++] = (struct sum){from, to, count, stream};
    return ncclSuccess;
}

static bool copy(void *to, const void *from, const struct sum *s) {
    return !hipMemcpyAsync(to, from, s->count * sizeof(float), hipMemcpyDefault, s->stream) &&
           !hipStreamSynchronize(s->stream);
}

ncclResult_t ncclGroupEnd(void) {
    bool is_sound = group_size >= 0;
    for (const struct sum *s = group; is_sound && s < group + group_size; s++) {
        float *values = malloc(s->count * sizeof *values);
        is_sound = values && copy(values, s->from, s);
        if (is_sound && communicator.count > 1)
            MPI_Allreduce(MPI_IN_PLACE, values, (int)s->count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        is_sound = is_sound && copy(s->to, values, s);
        free(values);
    }
    group_size = -1;
    return is_sound ? ncclSuccess : INVALID_USAGE;
}
