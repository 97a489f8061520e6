/* cmocka, and assertions on Tern's statuses. */
#ifndef TERN_TESTS_SUPPORT_EXPECT_H
#define TERN_TESTS_SUPPORT_EXPECT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <tern/tern.h>

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* fail_msg doesn't return, but isn't declared so. */
#define FAIL(...)              \
    do {                       \
        fail_msg(__VA_ARGS__); \
        abort();               \
    } while (0)

#define OK(call)                                              \
    do {                                                      \
        if ((call) != TERN_OK) FAIL("%s", tern_last_error()); \
    } while (0)

#define FAILS(call, status, words)                                 \
    do {                                                           \
        assert_string_equal(tern_status_name(call), #status);      \
        if (!strstr(tern_last_error(), words))                     \
            FAIL("\"%s\" lacks \"%s\"", tern_last_error(), words); \
    } while (0)

#define REFUSED(call, words) FAILS(call, TERN_ERROR_INVALID_ARGUMENT, words)

#endif
