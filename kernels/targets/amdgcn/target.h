/* What AMD's targets share. The includer defines TK_SUBGROUP. */
#include "targets/portable/hints.h"

#define TK_IN_DEVICE_MEMORY __attribute__((address_space(1)))

/* The same value, which the compiler must have by here, and can't see through. */
template <class T> TK_FUNCTION T tk_opaque(T x) {
#ifdef __clang__
    asm volatile("" : "+v"(x));
#endif
    return x;
}

/* In a scalar register. */
TK_FUNCTION int tk_opaque_zero(void) {
    int zero = 0;
#ifdef __clang__
    asm("" : "+s"(zero));
#endif
    return zero;
}

/* For shared memory alone. On RDNA, LLVM 19's own barrier waits for the loads too. */
TK_FUNCTION void tk_shared_barrier(void) {
#if defined __GFX11__ && defined __clang__
    asm volatile("s_waitcnt lgkmcnt(0)\n s_barrier" ::: "memory");
#elif defined __GFX12__ && defined __clang__
    asm volatile("s_wait_dscnt 0\n s_barrier_signal -1\n s_barrier_wait -1" ::: "memory");
#else
    tk_barrier();
#endif
}

/* The low halves of two words as one, or with TK_HIGH_HALVES the high ones. */
enum { TK_LOW_HALVES = 0x05040100, TK_HIGH_HALVES = 0x07060302 };
TK_FUNCTION u32 tk_join_halves(u32 first, u32 second, u32 which) {
    return __builtin_amdgcn_perm(second, first, which);
}

/* A bf16 in the high half. */
TK_FUNCTION u32 tk_round_to_bf16(float x) {
    u32 bits = tk_bits(x);
    return x != x ? 0x7fff0000 : bits + 0x7fff + (bits >> 16 & 1);
}

#if defined __gfx950__ && defined __clang__
#define TK_PACKS_BF16 1 /* in one instruction */
#else
#define TK_PACKS_BF16 0
#endif

TK_FUNCTION u32 tk_pack_bf16(float low, float high) {
#if TK_PACKS_BF16
    typedef __bf16 pair __attribute__((vector_size(4)));
    return __builtin_bit_cast(u32, pair{(__bf16)low, (__bf16)high});
#else
    return tk_join_halves(tk_round_to_bf16(low), tk_round_to_bf16(high), TK_HIGH_HALVES);
#endif
}

/* CDNA has instructions on two floats in neighbouring registers. */
typedef float tk_two_floats __attribute__((vector_size(8)));
TK_FUNCTION tk_two_floats tk_fma_two(tk_two_floats a, float b, tk_two_floats c) {
#ifdef __clang__
    return __builtin_elementwise_fma(a, tk_two_floats{b, b}, c);
#else
    return tk_two_floats{tk_fma(a[0], b, c[0]), tk_fma(a[1], b, c[1])};
#endif
}

TK_FUNCTION u32 tk_pack_f16(float low, float high) {
    return tk_to_f16(low) | (u32)tk_to_f16(high) << 16;
}

TK_FUNCTION float tk_fast_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
TK_FUNCTION float tk_fast_reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }

TK_FUNCTION int tk_lane(void) { return tk_thread() & (TK_SUBGROUP - 1); }

/* Only the last way goes through the shared memory's crossbar. */
TK_FUNCTION u32 tk_word_of_lane_xor(u32 x, int mask) {
    if (mask == 1) return __builtin_amdgcn_mov_dpp(x, 0xb1, 15, 15, true);
    if (mask == 2) return __builtin_amdgcn_mov_dpp(x, 0x4e, 15, 15, true);
#if TK_SUBGROUP == 32
    /* LLVM 19 would move this into a branch that uses it, where the other lane may be off. */
    if (mask == 16)
        return tk_opaque(__builtin_amdgcn_permlanex16(x, x, 0x76543210, 0xfedcba98, false, false));
#endif
    return __builtin_amdgcn_ds_bpermute((tk_lane() ^ mask) * 4, x);
}
TK_FUNCTION float tk_subgroup_xor(float x, int mask) {
    return tk_float(tk_word_of_lane_xor(tk_bits(x), mask));
}

/* The instruction does nothing to pinned or managed memory on most chips. Here the compiler takes
 * it only where that can't happen, and else compares and swaps. */
TK_FUNCTION void tk_atomic_add(float *total, float x) {
    enum { TK_DEVICE_SCOPE = 4 };
    __hip_atomic_fetch_add(total, x, __ATOMIC_RELAXED, TK_DEVICE_SCOPE);
}

/* For Tern's scratch, which the backend has checked. */
TK_FUNCTION void tk_add_in_scratch(float *total, float x) {
    __builtin_amdgcn_global_atomic_fadd_f32((TK_IN_DEVICE_MEMORY float *)total, x);
}

/* See tile/totals.h. */
#define TK_TOTALS_BY_COLUMNS 1
