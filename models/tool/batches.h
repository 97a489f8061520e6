/* Sequences as right-padded batches of one size, with labels. */
#ifndef MODELS_TOOL_BATCHES_H
#define MODELS_TOOL_BATCHES_H

#include "models/model.h"
#include "models/sequence.h"

typedef struct batches {
    lm_sequences sequences;
    int64_t batch, length;
    int64_t first_row, rows; /* this rank's share of a batch; rows past its end are empty */
    int32_t *ids, *labels;   /* room for that */
} batches;

/* Cuts sequences into pieces of `length`, unless that is 0, and leaves out those with fewer than
 * `least` tokens. It fails if none is left, or if one is too long for the model. A batch has
 * `batch` sequences, or all if they are fewer. */
batches plan_batches(lm_work *work, const lm_config *config, lm_sequences sequences, int64_t batch,
                     int64_t length, int64_t least);

/* Leaves a rank with only its share, of the same size as the others'. */
void share_batches(batches *plan, int rank, int rank_count);

/* Gives the pass its share of `count` sequences from the `first` on, going round at the end, and
 * waits. Each token's label is the next one. Returns the number of labels in all shares. */
int64_t upload_batch(lm_work *work, const batches *plan, int64_t first, int64_t count,
                     lm_pass *pass, const tern_tensor *labels);

#endif
