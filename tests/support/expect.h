/* Assertions on Tern's statuses. */
#ifndef TERN_TESTS_SUPPORT_EXPECT_H
#define TERN_TESTS_SUPPORT_EXPECT_H

#include <stdlib.h>
#include <string.h>
#include <tern/tern.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Ends the test. tests/testing.c defines it for cmocka, and tern-bench has its own. */
__attribute__((noreturn, format(printf, 3, 4))) void fail_case(const char *file, int line,
                                                               const char *format, ...);
#define FAIL(...) fail_case(__FILE__, __LINE__, __VA_ARGS__)

#define OK(call)                                              \
    do {                                                      \
        if ((call) != TERN_OK) FAIL("%s", tern_last_error()); \
    } while (0)

#define FAILS(call, status, words)                                                     \
    do {                                                                               \
        tern_status given = (call);                                                    \
        if (given != (status)) FAIL("%s; expected " #status, tern_status_name(given)); \
        if (!strstr(tern_last_error(), words))                                         \
            FAIL("\"%s\" lacks \"%s\"", tern_last_error(), words);                     \
    } while (0)

#define REFUSED(call, words) FAILS(call, TERN_ERROR_INVALID_ARGUMENT, words)

#endif
