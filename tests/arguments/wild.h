/* Numbers from the edges of every range, and tensors made of them. */
#ifndef TERN_TESTS_ARGUMENTS_WILD_H
#define TERN_TESTS_ARGUMENTS_WILD_H

#include "tests/support/context.h"

/* From 0 to a little over 2^56. */
int64_t wild_size(test_context *t);
int64_t wild_whole(test_context *t);
double wild_real(test_context *t);

/* Changes one thing. The result may still be sound. */
void make_wild(test_context *t, tern_tensor *tensor);

#endif
