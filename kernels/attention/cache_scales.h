/* The scales of a cache of FP8_TYPE, for each K/V head. A kernel has no parameters for them
 * otherwise. */
#include "attention/call.h"

typedef struct {
    TK_GLOBAL const float *base[2]; /* of k and of v. NULL stands for 1 */
    attention_cache_scales layout;
} cache_scales;

#if FP8_TYPE
#define SCALES_PARAMETERS                                             \
    , TK_GLOBAL const float *k_scale, TK_GLOBAL const float *v_scale, \
        attention_cache_scales scales_layout
#define CACHE_SCALES \
    { {k_scale, v_scale}, scales_layout }
#else
#define SCALES_PARAMETERS
#define CACHE_SCALES \
    {                \
        { 0 }        \
    }
#endif

TK_FUNCTION float cache_scale(const cache_scales *s, int is_value, int kv_head) {
    TK_GLOBAL const float *base = is_value ? s->base[1] : s->base[0];
    i64 index =
        is_value ? table_index(s->layout.v, kv_head, 0) : table_index(s->layout.k, kv_head, 0);
    return FP8_TYPE && base ? base[index] : 1;
}

/* New keys or values as the cache holds them. */
TK_FUNCTION tk_run for_cache(int dtype, int count, float *values, float scale) {
    if (FP8_TYPE)
        TK_EACH (i, count) values[i] /= scale;
    return tk_narrow(FP8_TYPE ? FP8_TYPE : dtype, count, values);
}
