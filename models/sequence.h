/* Token ids on the host. */
#ifndef MODELS_SEQUENCE_H
#define MODELS_SEQUENCE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct lm_sequence {
    int32_t *ids;
    int64_t length;
} lm_sequence;

typedef struct lm_sequences {
    lm_sequence *list;
    int64_t count;
} lm_sequences;

static inline bool lm_contains(lm_sequence sequence, int32_t id) {
    for (int64_t i = 0; i < sequence.length; i++)
        if (sequence.ids[i] == id) return true;
    return false;
}

static inline int64_t lm_longest(lm_sequences sequences) {
    int64_t longest = 0;
    for (int64_t i = 0; i < sequences.count; i++)
        if (sequences.list[i].length > longest) longest = sequences.list[i].length;
    return longest;
}

#endif
