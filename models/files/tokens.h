/* Files of token ids, in the forms that docs/models.md lists. */
#ifndef MODELS_FILES_TOKENS_H
#define MODELS_FILES_TOKENS_H

#include "models/sequence.h"
#include "models/work.h"

/* A path of "-" is standard input. Unless it fails, it gives at least one sequence, none of them
 * empty, and every id is within the vocabulary. */
lm_sequences lm_read_tokens(lm_work *work, const char *path, int64_t vocabulary);

#endif
