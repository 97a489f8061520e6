/* Copies to shared memory by cp.async, and additions to device memory. */
#define TK_COPIES_ARE_ASYNC 1

/* Through a shuffle, the pool's address stays in a register. Otherwise ptxas finds it anew at each
 * step, from a slow special register. */
TK_FUNCTION TK_LOCAL u8 *tk_held_pool(TK_LOCAL u8 *pool) {
    return tk_shared_pointer(tk_bits(tk_subgroup_xor(tk_float(tk_shared_address(pool)), 1)));
}

/* The first `bytes` of 16, and then zeros. */
TK_FUNCTION void tk_start_copy(u32 to, TK_GLOBAL const u8 *from, int bytes) {
    if (TK_WHOLE_CHUNKS)
        asm volatile("{ .reg .pred none; setp.eq.s32 none, %2, 0; cp.async.cg.shared.global [%0], "
                     "[%1], 16, none; }" ::"r"(to),
                     "l"(from), "r"(bytes)
                     : "memory");
    else
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                     "r"(bytes)
                     : "memory");
}

TK_FUNCTION void tk_commit_copies(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }

TK_FUNCTION void tk_wait_for_copies(void) {
    asm volatile("cp.async.wait_group %0;" ::"n"(TK_MAX(TK_STAGES - 2, 0)) : "memory");
}

/* Only f32 comes here. */
TK_FUNCTION void tk_copy_as_floats(TK_LOCAL u8 *first, TK_LOCAL u8 *second,
                                   TK_GLOBAL const u8 *from, int bytes) {
    tk_start_copy(tk_shared_address(first), from, bytes);
}

TK_FUNCTION void tk_copy_four_words(TK_LOCAL u8 *to, TK_GLOBAL const u8 *from) {
    tk_start_copy(tk_shared_address(to), from, 16);
}

TK_FUNCTION void tk_add_atomically(TK_GLOBAL float *total, float x) {
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(total), "f"(x) : "memory");
}
