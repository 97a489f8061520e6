/* The dialect as OpenCL C spells it. */
/* NVIDIA's compiler would let an unknown function pass, and its assembler names no line. */
#pragma clang diagnostic error "-Wimplicit-function-declaration"

/* Macros, because PoCL checks an argument's size only if it knows the name of its type. */
#define u8 uchar
#define u16 ushort
#define u32 uint
#define u64 ulong
#define i32 int
#define i64 long
typedef uint4 tk_words4;
typedef uint2 tk_words2;

#define TK_KERNEL __kernel __attribute__((reqd_work_group_size(TK_THREADS, 1, 1))) void
#define TK_FUNCTION static inline __attribute__((always_inline))
#define TK_ASSERT(condition) void tk_assertion(char(*holds)[(condition) ? 1 : -1])
#define TK_GLOBAL __global
#define TK_LOCAL __local
#define TK_SHARED __local
#define TK_SHARED_POOL(name) \
    __local u8 name[TK_MAX(TK_SHARED_BYTES, 1)] __attribute__((aligned(1024)))

TK_FUNCTION int tk_thread(void) { return (int)get_local_id(0); }
TK_FUNCTION int tk_group(void) { return (int)get_group_id(0); }
TK_FUNCTION int tk_groups(void) { return (int)get_num_groups(0); }
/* A lone work-item needs none, and PoCL 3 fails to compile the ring's loops with them. */
TK_FUNCTION void tk_barrier(void) {
#if TK_THREADS > 1
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
}
TK_FUNCTION u32 tk_compare_and_swap(__global u32 *at, u32 old, u32 x) {
    return atomic_cmpxchg(at, old, x);
}
TK_FUNCTION i32 tk_fetch_add(__global i32 *at, i32 x) { return atomic_add(at, x); }
TK_FUNCTION i32 tk_shared_fetch_add(__local i32 *at, i32 x) { return atomic_add(at, x); }
TK_FUNCTION i32 tk_fetch_min(__global i32 *at, i32 x) { return atomic_min(at, x); }
TK_FUNCTION i32 tk_fetch_max(__global i32 *at, i32 x) { return atomic_max(at, x); }

/* For NVIDIA's targets, as PTX takes it. */
TK_FUNCTION u32 tk_shared_address(__local const void *at) { return (u32)(size_t)at; }
TK_FUNCTION __local u8 *tk_shared_pointer(u32 address) { return (__local u8 *)(size_t)address; }

TK_FUNCTION u64 tk_multiply_high(u64 a, u64 b) { return mul_hi(a, b); }
TK_FUNCTION u32 tk_bits(float x) { return as_uint(x); }
TK_FUNCTION float tk_float(u32 bits) { return as_float(bits); }
TK_FUNCTION float tk_fma(float a, float b, float c) { return fma(a, b, c); }
TK_FUNCTION float tk_max(float a, float b) { return fmax(a, b); }
TK_FUNCTION float tk_min(float a, float b) { return fmin(a, b); }
TK_FUNCTION float tk_abs(float x) { return fabs(x); }
TK_FUNCTION float tk_round(float x) { return rint(x); }
TK_FUNCTION float tk_sqrt(float x) { return sqrt(x); }
TK_FUNCTION float tk_exp2(float x) { return exp2(x); }
TK_FUNCTION float tk_log2(float x) { return log2(x); }

/* Only the compiler knows the subgroups' size, so TK_SUBGROUP stays 1, and reductions ask. */
#ifdef TK_HAS_SHUFFLES
TK_FUNCTION int tk_shuffle_lanes(void) {
    int size = (int)get_max_sub_group_size();
    return size & -size;
}
TK_FUNCTION float tk_shuffle_xor(float x, int mask) { return sub_group_shuffle_xor(x, (uint)mask); }
#endif

#ifdef TK_HAS_HALVES
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
TK_FUNCTION float tk_from_f16(u16 bits) { return convert_float(as_half(bits)); }
TK_FUNCTION u16 tk_to_f16(float x) { return as_ushort(convert_half_rte(x)); }
#else
TK_FUNCTION float tk_from_f16(u16 bits) { return vload_half(0, (const half *)&bits); }
TK_FUNCTION u16 tk_to_f16(float x) {
    u16 bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return bits;
}
#endif
