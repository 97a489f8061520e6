/* check_NAME(trial, args) for each op: trial_check with its call and its reference. */
#ifndef TERN_TESTS_SUPPORT_OPS_H
#define TERN_TESTS_SUPPORT_OPS_H

#include "tests/support/trial.h"

#define CHECKED_OP(name)                                                                  \
    static inline tern_status call_##name(tern_stream *stream, const void *args) {        \
        return tern_##name(stream, args);                                                 \
    }                                                                                     \
    static inline ref_expectation *expect_##name(tern_stream *stream, const void *args) { \
        return ref_expect_##name(stream, args);                                           \
    }                                                                                     \
    static inline void check_##name(trial *t, const tern_##name##_args *args) {           \
        trial_check(t, (trial_op){call_##name, expect_##name}, args);                     \
    }

CHECKED_OP(rope)
CHECKED_OP(rope_backward)

#endif
