/* The readers of each form of token file, for tokens.c. */
#ifndef MODELS_FILES_TOKEN_FORMS_H
#define MODELS_FILES_TOKEN_FORMS_H

#include <inttypes.h>

#include "models/files/io.h"
#include "models/sequence.h"

#define BLANKS " \t\r\n"
#define LM_OUT_OF_RANGE "is out of range; the model's ids are 0 to %" PRId64

typedef struct lm_token_file {
    lm_work *work;
    const char *path;
    int64_t vocabulary;
    lm_sequences sequences;
    int64_t capacity;      /* of their list */
    int32_t *first, *next; /* ids, of the sequence that is being read. There is room for all */
} lm_token_file;

/* An empty one doesn't count. */
static inline void lm_end_sequence(lm_token_file *file) {
    lm_sequences *all = &file->sequences;
    if (file->next == file->first) return;
    if (all->count == file->capacity)
        all->list = lm_grow(file->work, all->list, &file->capacity, sizeof *all->list);
    all->list[all->count++] = (lm_sequence){file->first, file->next - file->first};
    file->first = file->next;
}

/* A sequence on each line, or in each innermost pair of brackets. */
void lm_parse_token_text(lm_token_file *file, const char *text);

/* JSON objects that have input_ids, one after another or in a list. */
void lm_parse_token_records(lm_token_file *file, contents text);

#endif
