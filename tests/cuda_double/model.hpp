/* Comes before a kernel's text, and gives the host's compiler what NVRTC has built in. Hundreds of
 * variants are compiled against it, so it includes no standard header. */
#include "abi.h"

typedef cuda_model_machine model_machine;
#include "common.hpp"

#define __global__
#define __device__
#define __grid_constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
#define __cluster_dims__(...)

struct __align__(16) uint4 {
    unsigned x, y, z, w;
};
struct __align__(8) uint2 {
    unsigned x, y;
};
struct __align__(16) float4 {
    float x, y, z, w;
};

#define threadIdx (uint2{model::machine->thread})
#define blockIdx (uint2{model::machine->group})
#define gridDim (uint2{model::machine->groups})

extern unsigned char tk_shared_pool[];
inline unsigned long __cvta_generic_to_shared(const void *at) {
    return (const unsigned char *)at - tk_shared_pool + CUDA_MODEL_FIRST_SHARED;
}
inline void *__cvta_shared_to_generic(unsigned at) {
    return tk_shared_pool + at - CUDA_MODEL_FIRST_SHARED;
}

inline void __syncthreads() { model::machine->barrier(0, 0, 1); }
inline void __syncwarp() { model::machine->shuffle(0, 0); }
inline int __shfl_sync(unsigned, int x, int lane) { return model::machine->shuffle(x, lane); }
inline int __any_sync(unsigned, int x) {
    for (int mask = 1; mask < 32; mask *= 2)
        x |= model::machine->shuffle(x, threadIdx.x % 32 ^ mask);
    return x != 0;
}

/* Threads take turns, so these are atomic. */
template <class T> T atomicAdd(T *at, T x) {
    T old = *at;
    return *at = old + x, old;
}
template <class T> T atomicMax(T *at, T x) {
    T old = *at;
    return *at = old > x ? old : x, old;
}
template <class T> T atomicMin(T *at, T x) {
    T old = *at;
    return *at = old < x ? old : x, old;
}
inline unsigned atomicCAS(unsigned *at, unsigned expected, unsigned x) {
    unsigned old = *at;
    return *at = old == expected ? x : old, old;
}

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}
#define __float_as_uint model::bits_of
#define __uint_as_float model::float_of
#define fmaf __builtin_fmaf
#define fmaxf __builtin_fmaxf
#define fminf __builtin_fminf
#define fabsf __builtin_fabsf
#define rintf __builtin_rintf
#define sqrtf __builtin_sqrtf
#define exp2f __builtin_exp2f
#define log2f __builtin_log2f

#include "ptx.hpp"
