/* Which device a rank takes. */
#ifndef MODELS_PARALLEL_PLACEMENT_H
#define MODELS_PARALLEL_PLACEMENT_H

#include "models/work.h"

/* Numbers the entries of `backend`, or else of TERN_BACKEND, that name no device: local ranks take
 * a backend's devices in turn. The result is for tern_device_options. */
const char *lm_place_rank(lm_work *work, const char *backend, int local_rank);

#endif
