/* One step of decoding: a token for each row of a cache, from the one before. Its tokens and its
 * counts of keys stay on the device, so one step follows another with nothing from the host. */
#ifndef MODELS_STEP_H
#define MODELS_STEP_H

#include "models/cache.h"
#include "models/decoding.h"

/* The steps that may be enqueued and not yet read. */
enum { LM_STEPS_IN_FLIGHT = 2 };

typedef struct lm_step {
    lm_cache *cache;
    const lm_decoding *how;
    lm_paging paging; /* the caller sets its table, and its counts of keys */
    lm_pass *pass;
    tern_tensor tokens; /* [rows], i32: the input, and then the result, or -1 for bad logits */
    tern_tensor seeds;  /* [rows], i64, if it samples */
    tern_tensor seen;   /* [rows, vocabulary], bool, if the device applies a repetition penalty */
    /* [rows, vocabulary], f32, if the host applies the settings. A step ends with the logits here,
     * and chooses nothing. */
    tern_tensor scores;
    int64_t advance; /* of the counts of keys: 1, or 0 to stay at one length */

    tern_graph *graphs[LM_TABLE_SIZES];
    int32_t *results; /* pinned: the tokens of the steps in flight */
    tern_event *events[LM_STEPS_IN_FLIGHT];
} lm_step;

lm_step *lm_create_step(lm_work *work, lm_cache *cache, const lm_decoding *how);

/* The calls that a step is made of. */
void lm_enqueue_step(lm_work *work, const lm_step *step);

/* Draws the tokens from `scores`, once the host has changed those. */
void lm_draw_from_scores(lm_work *work, const lm_step *step);

/* Replays those calls as a graph, of which each size of table has one, and starts to fetch the
 * tokens. Steps in flight have consecutive numbers. */
void lm_launch_step(lm_work *work, lm_step *step, int table_size, int64_t number);

/* Waits for that step alone. NULL after a failure. */
const int32_t *lm_await_tokens(lm_work *work, const lm_step *step, int64_t number);

void lm_forget_graphs(lm_step *step);

#endif
