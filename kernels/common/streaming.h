/* tk_read, of what won't be read again soon. */
TK_FUNCTION tk_run read_once(int dtype, int count, TK_GLOBAL const void *base, i64 index) {
#ifdef tk_read_once
    if (count * TK_SIZE(dtype) == 16) {
        tk_run run = tk_zero_run();
        tk_read_once(run.word, (TK_GLOBAL const u8 *)base + index * TK_SIZE(dtype));
        return run;
    }
#endif
    return tk_read(dtype, count, base, index);
}
