#include "reference/attention/functions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* As much of the dialect as the functions use. */
#define TK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TK_MAX(a, b) ((a) > (b) ? (a) : (b))
#define tk_abs(x) fabs((double)(x))
#define tk_index(t, i, j, k, l) ((t).rank > 1 ? (i) * (t).shape[1] + (j) : (i))
#define tk_get(t, index) (t).values[index]
#define tk_get_integer(t, index) (int64_t)(t).values[index]

/* clang-format off */
#define FUNCTIONS(X) \
    X(by_distance, int reach = 16, at = TK_MIN(TK_MAX(key - query, -reach), reach) + reach; \
                   return score + tk_get(tensors[0], tk_index(tensors[0], head, at, 0, 0));) \
    X(one, return 1;) \
    X(fading, return score * (1 - TK_MIN(tk_abs(query - key), 512) * 0x1p-10f);) \
    X(fade, return 1 - TK_MIN(tk_abs(query - key), 512) * 0x1p-10f;) \
    X(softsign, return 4 * score / (2 + tk_abs(score));) \
    X(softsign_derivative, return 8 / ((2 + tk_abs(score)) * (2 + tk_abs(score)));) \
    X(documents, return tk_get_integer(tensors[1], tk_index(tensors[1], query, 0, 0, 0)) == \
                        tk_get_integer(tensors[1], tk_index(tensors[1], key, 0, 0, 0));) \
    X(prefix, return key <= query || key < 100 + 50 * sample;) \
    X(stripes, return (key / 160 + head) % 3 != 0 || key == 0;)
/* clang-format on */

#define DEFINE(name, ...)                                                      \
    static double name(double score, int sample, int head, int query, int key, \
                       const ref_array *tensors) {                             \
        __VA_ARGS__                                                            \
    }
FUNCTIONS(DEFINE)

#define ROW(name, ...) {#__VA_ARGS__, name},
static const struct {
    const char *text;
    ref_function *function;
} table[] = {FUNCTIONS(ROW)};

void ref_use_score_function(tern_attention_functions *functions, ref_score_function which) {
    functions->score = table[2 * (size_t)which].text,
    functions->derivative = table[2 * (size_t)which + 1].text;
}

void ref_use_mask_function(tern_attention_functions *functions, ref_mask_function which) {
    functions->mask = table[2 * REF_SCORE_FUNCTIONS + which].text;
}

ref_function *ref_function_of(const char *text) {
    for (size_t i = 0; text && i < sizeof table / sizeof *table; i++)
        if (!strcmp(text, table[i].text)) return table[i].function;
    if (text) abort();
    return NULL;
}
