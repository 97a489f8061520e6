/* The dialect as CUDA spells it. */
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int i32;
typedef long long i64;
typedef uint4 tk_words4;
typedef uint2 tk_words2;

#if TK_CLUSTER > 1
#define TK_CLUSTER_DIMS __cluster_dims__(TK_CLUSTER, 1, 1)
#else
#define TK_CLUSTER_DIMS
#endif
/* A variant whose grid is fixed says how many groups share a multiprocessor. Otherwise ptxas may
 * spill, to make room for groups that never come. */
#if TK_RESIDENT_GROUPS
#define TK_KERNEL                                                           \
    extern "C" __global__ __launch_bounds__(TK_THREADS, TK_RESIDENT_GROUPS) \
    TK_CLUSTER_DIMS void
#else
#define TK_KERNEL                                       \
    extern "C" __global__ __launch_bounds__(TK_THREADS) \
    TK_CLUSTER_DIMS void
#endif
#define TK_FUNCTION static __device__ __forceinline__
#define TK_ASSERT(condition) static_assert(condition, #condition)
#define TK_GLOBAL
#define TK_LOCAL
#define TK_SHARED static __shared__
#define TK_SHARED_POOL(name) u8 *const name = tk_shared_pool
extern __shared__ __align__(1024) u8 tk_shared_pool[];

TK_FUNCTION int tk_thread(void) { return (int)threadIdx.x; }
TK_FUNCTION int tk_group(void) { return (int)blockIdx.x; }
TK_FUNCTION int tk_groups(void) { return (int)gridDim.x; }
TK_FUNCTION void tk_barrier(void) { __syncthreads(); }
TK_FUNCTION u32 tk_compare_and_swap(u32 *at, u32 old, u32 x) { return atomicCAS(at, old, x); }
TK_FUNCTION i32 tk_fetch_add(i32 *at, i32 x) { return atomicAdd(at, x); }
TK_FUNCTION i32 tk_shared_fetch_add(i32 *at, i32 x) { return atomicAdd(at, x); }
TK_FUNCTION i32 tk_fetch_min(i32 *at, i32 x) { return atomicMin(at, x); }
TK_FUNCTION i32 tk_fetch_max(i32 *at, i32 x) { return atomicMax(at, x); }

/* For NVIDIA's targets, as PTX takes it. */
TK_FUNCTION u32 tk_shared_address(const void *at) { return (u32)__cvta_generic_to_shared(at); }
TK_FUNCTION u8 *tk_shared_pointer(u32 address) { return (u8 *)__cvta_shared_to_generic(address); }

TK_FUNCTION u64 tk_multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
TK_FUNCTION u32 tk_bits(float x) { return __float_as_uint(x); }
TK_FUNCTION float tk_float(u32 bits) { return __uint_as_float(bits); }
TK_FUNCTION float tk_fma(float a, float b, float c) { return fmaf(a, b, c); }
TK_FUNCTION float tk_max(float a, float b) { return fmaxf(a, b); }
TK_FUNCTION float tk_min(float a, float b) { return fminf(a, b); }
TK_FUNCTION float tk_abs(float x) { return fabsf(x); }
TK_FUNCTION float tk_round(float x) { return rintf(x); }
TK_FUNCTION float tk_sqrt(float x) { return sqrtf(x); }
TK_FUNCTION float tk_exp2(float x) { return exp2f(x); }
TK_FUNCTION float tk_log2(float x) { return log2f(x); }

#include "targets/ptx/f16.h"
