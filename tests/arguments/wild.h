/* Numbers from the edges of every range, and tensors made of them. */
#ifndef TERN_TESTS_ARGUMENTS_WILD_H
#define TERN_TESTS_ARGUMENTS_WILD_H

#include "tests/support/trial.h"

/* From 0 to a little over 2^56. */
int64_t wild_size(trial *t);
int64_t wild_whole(trial *t);
double wild_real(trial *t);

/* Changes one thing. The result may still be sound. */
void make_wild(trial *t, tern_tensor *tensor);

#endif
