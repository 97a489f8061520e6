/* Ampere's instructions, one to a function. Only this folder has PTX, so that a model of the chip
 * can stand in for it. Addresses in shared memory are those of tk_shared_address. */

TK_FUNCTION u32 tk_pack_bf16(float low, float high) {
    u32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
TK_FUNCTION u32 tk_pack_f16(float low, float high) {
    u32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

#define tk_fma_pairs tk_fma_pairs
TK_FUNCTION u32 tk_fma_pairs(int is_f16, u32 a, u32 b, u32 c) {
    if (is_f16)
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    else
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

/* Left alone, the compiler takes two instructions for two constants. */
#define tk_mask_and_flip tk_mask_and_flip
TK_FUNCTION u32 tk_mask_and_flip(u32 x, u32 mask, u32 flipped) {
    asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(x) : "r"(mask), "r"(flipped));
    return x;
}

TK_FUNCTION float tk_fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
TK_FUNCTION float tk_fast_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

TK_FUNCTION float tk_subgroup_xor(float x, int mask) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(mask));
    return x;
}

TK_FUNCTION int tk_vote_any(int x) {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; vote.sync.any.pred p, p, -1; "
                 "selp.s32 %0, 1, 0, p; }"
                 : "+r"(x));
    return x;
}

/* For an x that all lanes have. The compiler then knows that, and may use a uniform register. */
TK_FUNCTION u32 tk_uniform(u32 x) {
    asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(x));
    return x;
}

/* The compiler finds this x once, and leaves constants that are added later to the instruction. */
TK_FUNCTION u32 tk_opaque(u32 x) {
    asm("mov.b32 %0, %0;" : "+r"(x));
    return x;
}

/* Left alone, ptxas saves registers by starting loads late. It moves none across this. */
TK_FUNCTION void tk_start_loads(void) {
    asm volatile("{ .reg .b32 lanes; activemask.b32 lanes; bar.warp.sync lanes; }" ::: "memory");
}

/* Named barriers, of so many threads. tk_barrier has the name 0. */
TK_FUNCTION void tk_bar_sync(u32 name, u32 threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}
TK_FUNCTION void tk_bar_arrive(u32 name, u32 threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

TK_FUNCTION void tk_prefetch(TK_GLOBAL const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/* These lines are the first to leave the caches, so that code and tables stay there. */
#define tk_read_once tk_read_once
TK_FUNCTION void tk_read_once(u32 *words, TK_GLOBAL const void *from) {
    asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(from));
}

/* The first `bytes` of 16, and then zeros. */
TK_FUNCTION void tk_cp_async(u32 to, TK_GLOBAL const u8 *from, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
                 : "memory");
}

/* The same where `bytes` is 16 or 0. */
TK_FUNCTION void tk_cp_async_or_zero(u32 to, TK_GLOBAL const u8 *from, int bytes) {
    asm volatile("{ .reg .pred none; setp.eq.s32 none, %2, 0; cp.async.cg.shared.global [%0], "
                 "[%1], 16, none; }" ::"r"(to),
                 "l"(from), "r"(bytes)
                 : "memory");
}

TK_FUNCTION void tk_cp_async_commit(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }
#define TK_CP_ASYNC_WAIT(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

TK_FUNCTION void tk_atomic_add(TK_GLOBAL float *total, float x) {
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(total), "f"(x) : "memory");
}

/* Four matrices of 8 x 8. Each lane names one row. */
#define TK_LDMATRIX(how)                                                                   \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])                          \
                 : "r"(address)                                                            \
                 : "memory")
TK_FUNCTION void tk_ldmatrix(u32 *x, u32 address, int transposes) {
    if (transposes)
        TK_LDMATRIX(".trans");
    else
        TK_LDMATRIX("");
}

/* The dtypes of a product's factors, where each element of its tiles is a pair of fp8. */
#if TK_FIRST_FP8 == 9
#define TK_PTX_FIRST_FP8 ".e4m3"
#else
#define TK_PTX_FIRST_FP8 ".e5m2"
#endif
#if TK_SECOND_FP8 == 9
#define TK_PTX_FP8_TYPES TK_PTX_FIRST_FP8 ".e4m3"
#else
#define TK_PTX_FP8_TYPES TK_PTX_FIRST_FP8 ".e5m2"
#endif

/* 16 x 8 sums, 16 elements or pairs deep. A lane has two sums in each of the rows `top` and
 * `bottom`. */
#define TK_MMA_SYNC(depth, types)                                              \
    asm("mma.sync.aligned.m16n8k" depth ".row.col.f32" types                   \
        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])         \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
TK_FUNCTION void tk_mma_sync(int is_f16, float *top, float *bottom, const u32 *a, const u32 *b) {
#if TK_FIRST_FP8
    TK_MMA_SYNC("32", TK_PTX_FP8_TYPES);
#else
    if (is_f16)
        TK_MMA_SYNC("16", ".f16.f16");
    else
        TK_MMA_SYNC("16", ".bf16.bf16");
#endif
}
