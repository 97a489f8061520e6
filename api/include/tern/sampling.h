/* Draws a token from each row of logits. The steps and their order are those of transformers:
 *
 *     softcap             makes each finite logit softcap * tanh(logit / softcap)
 *     repetition_penalty  divides the positive logits of seen tokens, and multiplies the negative
 *     temperature         divides all logits. At 0 the first of the largest wins, with no draw
 *     top_k               keeps the k largest
 *     top_p               keeps the fewest of the likeliest that hold this share of what is left
 *     min_p               keeps those that are at least this share as likely as the likeliest
 *
 * Tokens with equal logits are kept or dropped together. The same logits, settings and randomness
 * give the same token on every backend: docs/ops.md defines the draw. */
#ifndef TERN_SAMPLING_H
#define TERN_SAMPLING_H

#include <tern/random.h>

typedef struct tern_sample_args {
    size_t size;
    const tern_tensor *logits; /* f32, f16 or bf16: [B, V], with V from 1 to 2^22 */
    /* i32 or i64: [B]. A row with a NaN, with +infinity or with no finite logit gets -1. */
    const tern_tensor *tokens;
    const tern_randomness *randomness; /* may be NULL if every row is greedy by `temperature` */

    /* Optional, i32 or i64 [B]. A row's seed is added to that of `randomness`, and its draw then
     * doesn't depend on its place in the batch. Its position is added to the counter. */
    const tern_tensor *seeds, *positions;

    /* For a repetition penalty: bool or u8 [B, V], true for the tokens of each row's prompt and
     * text so far. The call sets it for the token that it draws. */
    const tern_tensor *seen;

    /* Optional: [B], a setting for each row in place of the one below. top_ks is i32 or i64, and
     * the others f32. A row with one out of range gets -1, and is bad data: see tern_stream_wait.
     */
    const tern_tensor *temperatures, *top_ks, *top_ps, *min_ps, *repetition_penalties;

    float temperature;        /* 0 or more; default 1 */
    int32_t top_k;            /* default 0, which keeps all */
    float top_p;              /* 0 to 1; default 1. The likeliest is always kept */
    float min_p;              /* 0 to 1; default 0 */
    float repetition_penalty; /* over 0; default 1 */
    float softcap;            /* default 0, for none */
    uint64_t has_defaults;    /* set by the INIT macro */
} tern_sample_args;

#define TERN_SAMPLE_ARGS_INIT                                                                 \
    {                                                                                         \
        sizeof(tern_sample_args), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, \
            NULL, 1.0f, 0, 1.0f, 0, 1.0f, 0, 1                                                \
    }

TERN_API tern_status tern_sample(tern_stream *stream, const tern_sample_args *args);

#endif
