/* The dialect as HIP spells it, in the compiler's built-ins, so that no header is needed. */
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int i32;
typedef long long i64;
typedef struct __attribute__((aligned(16))) {
    u32 x, y, z, w;
} tk_words4;
typedef struct __attribute__((aligned(8))) {
    u32 x, y;
} tk_words2;

#ifndef __global__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#endif

#define TK_KERNEL \
    extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(TK_THREADS, TK_THREADS))) void
#define TK_FUNCTION static __device__ inline __attribute__((always_inline))
#define TK_ASSERT(condition) static_assert(condition, #condition)
#define TK_GLOBAL
#define TK_LOCAL
#define TK_SHARED static __shared__
#define TK_SHARED_POOL(name) u8 *const name = tk_shared_pool
extern __shared__ __attribute__((aligned(1024))) u8 tk_shared_pool[];

TK_FUNCTION int tk_thread(void) { return (int)__builtin_amdgcn_workitem_id_x(); }
TK_FUNCTION int tk_group(void) { return (int)__builtin_amdgcn_workgroup_id_x(); }
TK_FUNCTION int tk_groups(void) { return (int)(__builtin_amdgcn_grid_size_x() / TK_THREADS); }
TK_FUNCTION void tk_barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
TK_FUNCTION u32 tk_compare_and_swap(u32 *at, u32 old, u32 x) {
    __atomic_compare_exchange_n(at, &old, x, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return old;
}
TK_FUNCTION i32 tk_fetch_add(i32 *at, i32 x) { return __atomic_fetch_add(at, x, __ATOMIC_RELAXED); }
TK_FUNCTION i32 tk_shared_fetch_add(i32 *at, i32 x) { return tk_fetch_add(at, x); }
TK_FUNCTION i32 tk_fetch_min(i32 *at, i32 x) { return __atomic_fetch_min(at, x, __ATOMIC_RELAXED); }
TK_FUNCTION i32 tk_fetch_max(i32 *at, i32 x) { return __atomic_fetch_max(at, x, __ATOMIC_RELAXED); }

TK_FUNCTION u64 tk_multiply_high(u64 a, u64 b) { return (u64)((unsigned __int128)a * b >> 64); }
TK_FUNCTION u32 tk_bits(float x) { return __builtin_bit_cast(u32, x); }
TK_FUNCTION float tk_float(u32 bits) { return __builtin_bit_cast(float, bits); }
TK_FUNCTION float tk_fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
TK_FUNCTION float tk_max(float a, float b) { return __builtin_fmaxf(a, b); }
TK_FUNCTION float tk_min(float a, float b) { return __builtin_fminf(a, b); }
TK_FUNCTION float tk_abs(float x) { return __builtin_fabsf(x); }
TK_FUNCTION float tk_round(float x) { return __builtin_rintf(x); }
TK_FUNCTION float tk_sqrt(float x) { return __builtin_sqrtf(x); }
TK_FUNCTION float tk_exp2(float x) { return __builtin_exp2f(x); }
TK_FUNCTION float tk_log2(float x) { return __builtin_log2f(x); }

TK_FUNCTION float tk_from_f16(u16 bits) { return (float)__builtin_bit_cast(_Float16, bits); }
TK_FUNCTION u16 tk_to_f16(float x) { return __builtin_bit_cast(u16, (_Float16)x); }
