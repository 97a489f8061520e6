/* Copies to shared memory that go through registers, and are complete when they return. */
#define TK_COPIES_ARE_ASYNC 0

/* Hints that only NVIDIA's compiler needs. */
#define tk_uniform(x) (x)
#define tk_held_index(x) (x)
TK_FUNCTION TK_LOCAL u8 *tk_held_pool(TK_LOCAL u8 *pool) { return pool; }

/* The first `bytes` of 16, an even number, and then zeros. */
TK_FUNCTION tk_run tk_read_chunk(TK_GLOBAL const u8 *from, int bytes) {
    if (bytes == 16) return tk_read(TK_F32, 4, from, 0);
    tk_run run = tk_zero_run();
    TK_EACH (i, 7)
        if (2 * i < bytes) run.word[i / 2] |= (u32)((TK_GLOBAL const u16 *)from)[i] << i % 2 * 16;
    return run;
}

TK_FUNCTION void tk_commit_copies(void) {}
TK_FUNCTION void tk_wait_for_copies(void) {}

/* A chunk of the view as floats, in runs of four at `first` and `second`. */
TK_FUNCTION void tk_copy_as_floats(TK_LOCAL u8 *first, TK_LOCAL u8 *second,
                                   TK_GLOBAL const u8 *from, int bytes) {
    float values[8];
    tk_widen(TK_TILE_TYPE, 16 / TK_SIZE(TK_TILE_TYPE), tk_read_chunk(from, bytes), values);
    tk_write_shared(TK_F32, 4, first, 0, tk_narrow(TK_F32, 4, values));
    if (TK_TILE_TYPE != TK_F32)
        tk_write_shared(TK_F32, 4, second, 0, tk_narrow(TK_F32, 4, values + 4));
}

TK_FUNCTION void tk_copy_four_words(TK_LOCAL u8 *to, TK_GLOBAL const u8 *from) {
    tk_write_shared(TK_F32, 4, to, 0, tk_read(TK_F32, 4, from, 0));
}
