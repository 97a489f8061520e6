/* Copies to shared memory by cp.async. */
#define TK_COPIES_ARE_ASYNC 1

/* Through a shuffle, the pool's address stays in a register. Otherwise ptxas finds it anew at each
 * step, from a slow special register. */
TK_FUNCTION TK_LOCAL u8 *tk_held_pool(TK_LOCAL u8 *pool) {
    return tk_shared_pointer(tk_uniform(tk_shared_address(pool)));
}

#define tk_held_index tk_opaque

/* The first `bytes` of 16, and then zeros. */
TK_FUNCTION void tk_start_copy(u32 to, TK_GLOBAL const u8 *from, int bytes) {
    if (TK_WHOLE_CHUNKS)
        tk_cp_async_or_zero(to, from, bytes);
    else
        tk_cp_async(to, from, bytes);
}

TK_FUNCTION void tk_commit_copies(void) { tk_cp_async_commit(); }

TK_FUNCTION void tk_wait_for_copies(void) { TK_CP_ASYNC_WAIT(TK_MAX(TK_STAGES - 2, 0)); }

/* Only f32 comes here. */
TK_FUNCTION void tk_copy_as_floats(TK_LOCAL u8 *first, TK_LOCAL u8 *second,
                                   TK_GLOBAL const u8 *from, int bytes) {
    tk_start_copy(tk_shared_address(first), from, bytes);
}

TK_FUNCTION void tk_copy_four_words(TK_LOCAL u8 *to, TK_GLOBAL const u8 *from) {
    tk_start_copy(tk_shared_address(to), from, 16);
}
