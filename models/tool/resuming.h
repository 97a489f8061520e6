/* --resume: which saved run goes on, and whether this is the same run. */
#ifndef MODELS_TOOL_RESUMING_H
#define MODELS_TOOL_RESUMING_H

#include <jansson.h>

#include "models/tool/batches.h"
#include "models/tool/inputs.h"

/* --out if it holds a saved run, and otherwise FOLDER. It fails if neither does. */
const char *find_saved_run(lm_work *work, const options *o);

typedef struct run_record {
    int64_t steps;
    json_t *strings; /* all that decides its losses, to be saved with it. Release them */
} run_record;

/* With --resume, it fails if that differs from what the saved run has. It needs no device. */
run_record record_run(lm_work *work, const options *o, const inputs *in, const batches *plan);

/* Notes which model, just written to `folder`, the record belongs with. */
void record_saved_model(lm_work *work, const run_record *record, const char *folder);

#endif
