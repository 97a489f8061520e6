/* Copies to shared memory by cp.async. */
#define TK_COPIES_ARE_ASYNC 1

/* The first `bytes` of 16, and then zeros. */
TK_FUNCTION void tk_start_copy(u32 to, TK_GLOBAL const u8 *from, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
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
