/* What train saves, and when it must not. */
#ifndef MODELS_TOOL_SAVING_H
#define MODELS_TOOL_SAVING_H

#include "models/tool/outputs.h"
#include "models/tool/resuming.h"
#include "models/training.h"

#define MAY_HAVE_DIVERGED "the last step's gradient isn't finite, so the model may have diverged"

typedef struct saver {
    outputs *to;
    lm_source source;
    const run_record *record;
    const lm_training *training;
} saver;

/* Those of the step that has just been taken. */
void save_gradients(lm_work *work, const saver *s);

/* Fails if a weight isn't finite, or if every step was skipped. */
void check_worth_saving(lm_work *work, const lm_training *training);

/* Saves the model and its training's state, on the way. */
void save_progress(lm_work *work, const saver *s, int64_t step);

/* The same, as the run ends. If the last step was skipped, or the state can't be written, it fails
 * and still saves the model, but then replaces no other with it. */
void save_result(lm_work *work, const saver *s, int64_t step, bool was_skipped);

#endif
