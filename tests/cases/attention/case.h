/* A random call of attention, while it is being drawn. */
#ifndef TERN_TESTS_CASES_ATTENTION_CASE_H
#define TERN_TESTS_CASES_ATTENTION_CASE_H

#include "tests/cases/choices.h"
#include "tests/support/attention.h"

enum { MOST_SEQUENCES = 6 };

typedef struct {
    tern_attention_args args;
    tern_randomness randomness;
    tern_attention_functions functions;
    tern_tensor tensors[2];
    tern_rope_args rope;
    attention_sizes n;
    qkv_arrangement arrangement;
    int64_t sequences, page;
    double query_starts[MOST_SEQUENCES + 1], key_starts[MOST_SEQUENCES + 1];
    double counts[MOST_SEQUENCES]; /* with any new keys */
    double *is_key_used;           /* [B, G, Sk]; the rest may hold anything */
} attention_case;

/* masks.c */
void add_mask(test_context *t, attention_case *c, bool has_areas);
void add_blocks(test_context *t, attention_case *c);
void add_functions(test_context *t, attention_case *c);
void unmark_hidden_keys(test_context *t, attention_case *c);

/* caches.c. The first comes before the tensors are made, and the others last, in this order. */
void choose_page(test_context *t, attention_case *c);
void narrow_to_fp8(test_context *t, attention_case *c);
void move_to_pages(test_context *t, attention_case *c);
void append_last_keys(test_context *t, attention_case *c, int64_t most);

#endif
