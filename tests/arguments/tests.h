#ifndef TERN_TESTS_ARGUMENTS_TESTS_H
#define TERN_TESTS_ARGUMENTS_TESTS_H

#include "tests/arguments/calls.h"

/* clang-format off */
#define TESTS(X) \
    X(table_has_every_member) \
    X(spoiled_calls_are_refused_by_name) X(short_structs_take_defaults) \
    X(structs_made_without_init_take_no_zero_for_a_default) \
    X(strides_that_are_never_taken_are_free) X(wild_calls_are_taken_or_refused) \
    X(a_product_of_too_many_launches_is_refused) \
    X(wild_views_are_sound_or_refused) X(wild_copies_stay_in_their_buffers) \
    X(wild_kernels_are_taken_or_refused) X(other_structs_check_their_sizes)
/* clang-format on */

#define TEST(name) void name(__attribute__((unused)) void **state)
#define DECLARE_TEST(name) TEST(name);
TESTS(DECLARE_TEST)

#endif
