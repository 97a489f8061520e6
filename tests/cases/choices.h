/* Seeded shapes and tensors that the families of cases share. */
#ifndef TERN_TESTS_CASES_CHOICES_H
#define TERN_TESTS_CASES_CHOICES_H

#include "tests/cases/cases.h"

/* A shape, and the dtype that most of a case's tensors have. */
typedef struct {
    tern_dtype dtype;
    int rank;
    int64_t shape[TERN_MAX_RANK];
} form;

/* Seeds the test. The name keeps families from making the same choices. */
void begin_case(test_context *t, const char *family, uint64_t seed);

/* Aligned or odd, from 1 to tens of thousands. */
int64_t any_width(test_context *t);
/* Of a rank from `least_rank` to 5, and small enough to check quickly. */
form any_form(test_context *t, int least_rank);
/* A form that broadcasts to `f`: some axes have size 1, and some leading ones are gone. */
form any_reduction_of(test_context *t, form f);
/* Usually `f` itself. */
form maybe_reduced(test_context *t, form f);
form without_last_axis(form f);
form last_axis_of(form f);
form with_dtype(form f, tern_dtype dtype);
int64_t form_count(form f);

tern_dtype any_dtype(test_context *t);
tern_activation_kind any_activation(test_context *t);
tern_randomness any_randomness(test_context *t);

/* Float tensors of a form. Now and then one has another dtype or layout than the rest. */
tern_tensor *any_output(test_context *t, form f);
tern_tensor *any_uniform(test_context *t, form f, double low, double high);

/* Values for a call whose smallest output has `results` elements. The plain error of a few results
 * may be next to nothing by luck, so their inputs are positive, and don't cancel. */
tern_tensor *any_terms(test_context *t, form f, int64_t results);
tern_tensor *any_input(test_context *t, form f);

/* Close together or far apart, around 0 or far from it. */
tern_tensor *any_logits(test_context *t, form f);

/* An output, with old values if the call accumulates. */
tern_tensor *any_total(test_context *t, form f, bool accumulate);

/* Sometimes `input`, for a call in place, if that isn't NULL and has the form's shape. */
const tern_tensor *any_output_or(test_context *t, form f, const tern_tensor *input);

#endif
