/* Some functions for tern_attention_functions, as text and as C. The reference knows no others. */
#ifndef TERN_REFERENCE_ATTENTION_FUNCTIONS_H
#define TERN_REFERENCE_ATTENTION_FUNCTIONS_H

#include "reference/array.h"

/* Tensor 0 is a table of biases [H, REF_DISTANCES], by distance, and tensor 1 has each token's
 * document, [S], as integers. */
enum { REF_DISTANCES = 33 };
typedef enum { REF_BY_DISTANCE, REF_FADING, REF_SOFTSIGN, REF_SCORE_FUNCTIONS } ref_score_function;
typedef enum { REF_DOCUMENTS, REF_PREFIX, REF_STRIPES, REF_MASK_FUNCTIONS } ref_mask_function;

/* Each sets texts in `functions`. */
void ref_use_score_function(tern_attention_functions *functions, ref_score_function which);
void ref_use_mask_function(tern_attention_functions *functions, ref_mask_function which);

typedef double ref_function(double score, int sample, int head, int query, int key,
                            const ref_array *tensors);

/* The C of one of those texts; NULL for NULL. */
ref_function *ref_function_of(const char *text);

#endif
