/* Replays training's step: as one graph for a process alone, and for several ranks as two, around
 * the sum of their gradients. */
#ifndef MODELS_TOOL_STEPPER_H
#define MODELS_TOOL_STEPPER_H

#include "models/parallel/reducer.h"
#include "models/training.h"

typedef struct stepper {
    const lm_training *training;
    tern_graph *graph;
    /* With several ranks. */
    tern_graph *update;
    lm_reducer reducer;
    tern_tensor *summed; /* the gradients, and then the loss */
} stepper;

stepper create_stepper(lm_work *work, lm_ranks *ranks, const lm_training *training);
void destroy_stepper(lm_work *work, const stepper *s);

/* Takes a step on the uploaded batch, which has `label_count` labels over all ranks. Waits, and
 * gives their mean loss. */
float take_step(lm_work *work, const stepper *s, int64_t label_count);

#endif
