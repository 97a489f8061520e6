/* Files of token ids, in the forms that docs/models.md lists. */
#ifndef MODELS_FILES_TOKENS_H
#define MODELS_FILES_TOKENS_H

#include "models/sequence.h"
#include "models/work.h"

/* A path of "-" is standard input. Unless it fails, it gives at least one sequence, none of them
 * empty, and every id is within the vocabulary. */
lm_sequences lm_read_tokens(lm_work *work, const char *path, int64_t vocabulary);

/* The same for text that is at hand, which messages call `name`. */
lm_sequences lm_parse_tokens(lm_work *work, const char *name, const char *text, int64_t vocabulary);

#endif
