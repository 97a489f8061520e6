/* Tests that would slow the usual run. Each kernel variant takes a second or so to compile. */
#ifndef TERN_TESTS_SUITE_FULL_H
#define TERN_TESTS_SUITE_FULL_H

#include "tests/suite/suite.h"

static inline bool is_full_run(void) {
    return getenv("TERN_TEST_FULL") && !getenv("TERN_TEST_TINY");
}

/* A TEST that exists only with TERN_TEST_FULL. */
#define FULL_TEST(name)                                              \
    static void name(test_context *t);                               \
    __attribute__((constructor)) static void register_##name(void) { \
        if (is_full_run()) register_test(#name, name);               \
    }                                                                \
    static void name(test_context *t)

#endif
