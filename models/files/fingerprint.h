/* Short hashes, as hex digits, that tell one input from another that was given by mistake. They are
 * stored, so they must not change. Both last as long as `work`. */
#ifndef MODELS_FILES_FINGERPRINT_H
#define MODELS_FILES_FINGERPRINT_H

#include "models/sequence.h"
#include "models/work.h"

/* Of a folder's config.json, and the first 4096 bytes of each tensor. */
const char *lm_fingerprint_model(lm_work *work, const char *folder);

/* Of each one's length and ids. */
const char *lm_fingerprint_sequences(lm_work *work, lm_sequences sequences);

#endif
