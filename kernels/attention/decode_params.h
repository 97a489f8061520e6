/* The parameters of attention_decode.tk, which the host includes too. */
#ifndef TK_ATTENTION_DECODE_PARAMS_H
#define TK_ATTENTION_DECODE_PARAMS_H

#include "attention/params.h"

enum {
    DECODE_THREADS = 256,
    DECODE_HELD = 4,      /* keys that a thread takes in a step */
    DECODE_PAGES = 2048,  /* the most in a row of the table */
    DECODE_LONE_STEPS = 2 /* so many cost one group less than sharing them would */
};

/* A *partial* is one element of the output, over some of the keys. */
enum { PARTIAL_MAXIMUM, PARTIAL_TOTAL, PARTIAL_OUTPUT, PARTIAL_WORDS = 4 };

#define DECODE_STEP(head) (DECODE_THREADS / ((head) / 8) * DECODE_HELD)

/* A row of q, out or lse is one of the query heads that share a K/V head. Strides of 32 bits keep
 * the code short. */
typedef struct {
    i64 offset;
    i32 sample, kv_head, row, column;
} decode_view;

typedef struct {
    decode_view q, new_k, new_v, k, v, out, lse;
    attention_table frequencies, positions;
    tk_divisor bundles; /* of query heads, for each K/V head */
    i64 first_position, partials_at;
    i32 samples, pages, width, rotated;
    float rope_scale, unused;
} attention_decoding;

#endif
