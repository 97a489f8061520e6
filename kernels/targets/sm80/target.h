/* NVIDIA, from Ampere on. Plain C and inline PTX, so NVIDIA's OpenCL compiles it too. */
#define TK_SUBGROUP 32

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

/* Left alone, ptxas saves registers by starting loads late. It moves none across this. */
TK_FUNCTION void tk_start_loads(void) {
    asm volatile("{ .reg .b32 lanes; activemask.b32 lanes; bar.warp.sync lanes; }" ::: "memory");
}

TK_FUNCTION void tk_prefetch(TK_GLOBAL const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}
