/* cmocka, after the headers that it needs. */
#ifndef TERN_TESTS_TESTING_H
#define TERN_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#endif
