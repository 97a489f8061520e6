/* Single elements of a run of RUN, and runs that a row's end cuts short. */
#include "common/indexing.h"

/* Element i's bits. `i` must be a constant, here and below. */
TK_FUNCTION u64 run_element(int dtype, tk_run run, int i) {
    int bits = 8 * TK_SIZE(dtype), word = i * bits / 32 % 8;
    if (bits == 64) return (u64)run.word[word | 1] << 32 | run.word[word];
    return run.word[word] >> i * bits % 32 & (u32)(((u64)1 << bits % 64) - 1);
}

/* The element must be zero so far. */
TK_FUNCTION void set_element(int dtype, tk_run *run, int i, u64 value) {
    int bits = 8 * TK_SIZE(dtype), word = i * bits / 32 % 8;
    run->word[word] |= (bits < 32 ? (u32)value & ((1u << bits % 32) - 1) : (u32)value)
                       << i * bits % 32;
    if (bits == 64) run->word[word | 1] = (u32)(value >> 32);
}

TK_FUNCTION tk_run repeated(int dtype, u64 value) {
    tk_run run = tk_zero_run();
    TK_EACH (i, RUN) set_element(dtype, &run, i, value);
    return run;
}

TK_FUNCTION u64 float_bits(int dtype, float x) {
    return run_element(dtype, tk_narrow(dtype, 1, &x), 0);
}

TK_FUNCTION float load_float(int dtype, TK_GLOBAL const void *base, i64 index) {
    float x;
    tk_load(dtype, 1, base, index, &x);
    return x;
}

TK_FUNCTION void store_integer(int dtype, TK_GLOBAL void *base, i64 index, i64 value) {
    tk_run run = tk_zero_run();
    set_element(dtype, &run, 0, value);
    tk_write(dtype, 1, base, index, run);
}

/* Elements `first` to `stop` of the run at `index`, one at a time; the others are `fill`. */
TK_FUNCTION tk_run read_some(int dtype, TK_GLOBAL const void *base, i64 index, int first, int stop,
                             u64 fill) {
    tk_run run = tk_zero_run();
    TK_EACH (i, RUN)
        set_element(dtype, &run, i,
                    i >= first && i < stop
                        ? run_element(dtype, tk_read(dtype, 1, base, index + i), 0)
                        : fill);
    return run;
}

TK_FUNCTION void write_some(int dtype, TK_GLOBAL void *base, i64 index, int first, int stop,
                            tk_run run) {
    TK_EACH (i, RUN)
        if (i >= first && i < stop)
            store_integer(dtype, base, index + i, run_element(dtype, run, i));
}
