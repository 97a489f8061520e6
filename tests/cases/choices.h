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

/* Seeds the trial. The name keeps families from making the same choices. */
void begin_case(trial *t, const char *family, uint64_t seed);

/* Aligned or odd, from 1 to tens of thousands. */
int64_t any_width(trial *t);
/* Of a rank from `least_rank` to 5, and small enough to check quickly. */
form any_form(trial *t, int least_rank);
/* A form that broadcasts to `f`: some axes have size 1, and some leading ones are gone. */
form any_reduction_of(trial *t, form f);
/* Usually `f` itself. */
form maybe_reduced(trial *t, form f);
form without_last_axis(form f);
form last_axis_of(form f);
form with_dtype(form f, tern_dtype dtype);
int64_t form_count(form f);

tern_dtype any_dtype(trial *t);
tern_activation_kind any_activation(trial *t);
tern_randomness any_randomness(trial *t);

/* Float tensors of a form. Now and then one has another dtype or layout than the rest. */
tern_tensor *any_output(trial *t, form f);
tern_tensor *any_uniform(trial *t, form f, double low, double high);

/* Values for a call whose smallest output has `results` elements. The plain error of a few results
 * may be next to nothing by luck, so their inputs are positive, and don't cancel. */
tern_tensor *any_terms(trial *t, form f, int64_t results);
tern_tensor *any_input(trial *t, form f);

/* An output, with old values if the call accumulates. */
tern_tensor *any_total(trial *t, form f, bool accumulate);

/* Sometimes `input`, for a call in place, if that isn't NULL and has the form's shape. */
const tern_tensor *any_output_or(trial *t, form f, const tern_tensor *input);

#endif
