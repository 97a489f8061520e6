/* What a saved model needs for its training to go on. docs/models.md gives the format. */
#ifndef MODELS_FILES_TRAINING_STATE_H
#define MODELS_FILES_TRAINING_STATE_H

#include "models/files/checkpoint.h"
#include "models/files/json.h"
#include "models/training.h"

/* Not .safetensors, since some programs take every such file in a folder for weights. */
#define LM_TRAINING_STATE "training.state"

/* `record` is an object of strings, which is the caller's to fill. `step` counts skipped ones too.
 */
void lm_write_training_state(lm_work *work, const char *folder, const lm_family *family,
                             const lm_training *training, int64_t step, json_t *record);

/* It needs no device. Release its `object`. */
lm_json lm_read_training_record(lm_work *work, const char *folder);
/* One of a record's strings, as a count. */
int64_t lm_recorded_count(const lm_json *record, const char *key);

/* Takes a training of that folder's model back to where it was, and gives the step. It waits. */
int64_t lm_load_training_state(lm_work *work, const char *folder, const lm_family *family,
                               const lm_training *training);

#endif
