/* Loads and stores with conversion. `dtype` and `count` must be constants. A run of `count`
 * elements (1, 2, 4 or 8) starts at element `index` of `base`, and its address is a multiple of its
 * size or of 16 bytes, whichever is less. */

/* The values of tern_dtype. */
#define TK_F32 1
#define TK_F16 2
#define TK_BF16 3
#define TK_I32 4
#define TK_I64 5
#define TK_BOOL 6
#define TK_I8 7
#define TK_U8 8
#define TK_E4M3 9
#define TK_E5M2 10
#define TK_IS_FP8(dtype) ((dtype) >= TK_E4M3)
#define TK_IS_FLOAT(dtype) (((dtype) >= TK_F32 && (dtype) <= TK_BF16) || TK_IS_FP8(dtype))
#define TK_SIZE(dtype)                             \
    ((dtype) == TK_I64                         ? 8 \
     : (dtype) >= TK_BOOL                      ? 1 \
     : (dtype) == TK_F16 || (dtype) == TK_BF16 ? 2 \
                                               : 4)

/* A run as it lies in memory: half the registers of 16-bit values in floats. Words that a run
 * doesn't fill cost nothing. */
typedef struct {
    u32 word[8];
} tk_run;

TK_FUNCTION tk_run tk_zero_run(void) {
    tk_run run;
    TK_EACH (i, 8) run.word[i] = 0;
    return run;
}

/* OpenCL C has no pointer that fits both kinds of memory. */
#define TK_DEFINE_ACCESSES(read, write, space, index_type)                                         \
    TK_FUNCTION tk_run read(int dtype, int count, space const void *base, index_type index) {      \
        space const u8 *at = (space const u8 *)base + index * TK_SIZE(dtype);                      \
        int bytes = count * TK_SIZE(dtype);                                                        \
        tk_run run = tk_zero_run();                                                                \
        if (bytes == 1) run.word[0] = *at;                                                         \
        if (bytes == 2) run.word[0] = *(space const u16 *)at;                                      \
        if (bytes == 4) run.word[0] = *(space const u32 *)at;                                      \
        if (bytes == 8) {                                                                          \
            tk_words2 two = *(space const tk_words2 *)at;                                          \
            run.word[0] = two.x, run.word[1] = two.y;                                              \
        }                                                                                          \
        TK_EACH (i, 2)                                                                             \
            if (16 * i + 16 <= bytes) {                                                            \
                tk_words4 four = ((space const tk_words4 *)at)[i];                                 \
                run.word[4 * i] = four.x, run.word[4 * i + 1] = four.y;                            \
                run.word[4 * i + 2] = four.z, run.word[4 * i + 3] = four.w;                        \
            }                                                                                      \
        return run;                                                                                \
    }                                                                                              \
    TK_FUNCTION void write(int dtype, int count, space void *base, index_type index, tk_run run) { \
        space u8 *at = (space u8 *)base + index * TK_SIZE(dtype);                                  \
        int bytes = count * TK_SIZE(dtype);                                                        \
        if (bytes == 1) *at = (u8)run.word[0];                                                     \
        if (bytes == 2) *(space u16 *)at = (u16)run.word[0];                                       \
        if (bytes == 4) *(space u32 *)at = run.word[0];                                            \
        if (bytes == 8) {                                                                          \
            tk_words2 two;                                                                         \
            two.x = run.word[0], two.y = run.word[1];                                              \
            *(space tk_words2 *)at = two;                                                          \
        }                                                                                          \
        TK_EACH (i, 2)                                                                             \
            if (16 * i + 16 <= bytes) {                                                            \
                tk_words4 four;                                                                    \
                four.x = run.word[4 * i], four.y = run.word[4 * i + 1];                            \
                four.z = run.word[4 * i + 2], four.w = run.word[4 * i + 3];                        \
                ((space tk_words4 *)at)[i] = four;                                                 \
            }                                                                                      \
    }

TK_DEFINE_ACCESSES(tk_read, tk_write, TK_GLOBAL, i64)
TK_DEFINE_ACCESSES(tk_read_shared, tk_write_shared, TK_LOCAL, int)

TK_FUNCTION void tk_widen(int dtype, int count, tk_run run, float *values) {
    TK_EACH (i, 8)
        if (i < count) {
            u32 pair = run.word[i / 2];
            if (dtype == TK_F32) values[i] = tk_float(run.word[i]);
            if (dtype == TK_BF16) values[i] = tk_float(i % 2 ? pair & 0xffff0000u : pair << 16);
            if (dtype == TK_F16) values[i] = tk_from_f16((u16)(i % 2 ? pair >> 16 : pair));
            if (TK_IS_FP8(dtype)) {
                pair = tk_widen_fp8(dtype == TK_E5M2, (u16)(run.word[i / 4] >> i / 2 % 2 * 16));
                values[i] = tk_from_f16((u16)(i % 2 ? pair >> 16 : pair));
            }
            if (dtype == TK_I8) values[i] = (i8)(run.word[i / 4] >> i % 4 * 8);
            if (dtype == TK_U8) values[i] = (u8)(run.word[i / 4] >> i % 4 * 8);
        }
}

/* Truncates to an integer that the dtype has. NaN gives 0. */
TK_FUNCTION i64 tk_saturate(int dtype, float x) {
    i64 most = dtype == TK_U8 ? 255 : 0x7fffffffffffffffl >> (64 - 8 * TK_SIZE(dtype)),
        least = dtype == TK_U8 ? 0 : -most - 1;
    return x != x ? 0 : x >= (float)most ? most : x <= (float)least ? least : (i64)x;
}

/* Rounds to nearest, ties to even. To fp8 it saturates. */
TK_FUNCTION tk_run tk_narrow(int dtype, int count, const float *values) {
    tk_run run = tk_zero_run();
    TK_EACH (i, 8)
        if (i < count) {
            float next = i + 1 < count ? values[i + 1] : 0;
            if (dtype == TK_F32) run.word[i] = tk_bits(values[i]);
            if (dtype == TK_BF16 && i % 2 == 0) run.word[i / 2] = tk_pack_bf16(values[i], next);
            if (dtype == TK_F16 && i % 2 == 0) run.word[i / 2] = tk_pack_f16(values[i], next);
            if (TK_IS_FP8(dtype) && i % 2 == 0)
                run.word[i / 4] |= (u32)tk_pack_fp8(dtype == TK_E5M2, values[i], next) << i % 4 * 8;
            if (dtype == TK_I8 || dtype == TK_U8)
                run.word[i / 4] |= (u32)(u8)tk_saturate(dtype, tk_round(values[i])) << i % 4 * 8;
        }
    return run;
}

TK_FUNCTION void tk_load(int dtype, int count, TK_GLOBAL const void *base, i64 index,
                         float *values) {
    tk_widen(dtype, count, tk_read(dtype, count, base, index), values);
}

TK_FUNCTION void tk_store(int dtype, int count, TK_GLOBAL void *base, i64 index,
                          const float *values) {
    tk_write(dtype, count, base, index, tk_narrow(dtype, count, values));
}

TK_FUNCTION i64 tk_load_index(int dtype, TK_GLOBAL const void *base, i64 index) {
    return dtype == TK_I64 ? ((TK_GLOBAL const i64 *)base)[index]
                           : ((TK_GLOBAL const i32 *)base)[index];
}
