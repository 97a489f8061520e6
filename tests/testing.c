#include "tests/testing.h"

#include "tests/support/expect.h"

void fail_case(const char *file, int line, const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_error("ERROR: ");
    vprint_error(format, values);
    print_error("\n");
    va_end(values);
    _fail(file, line);
    abort(); /* _fail doesn't return, but isn't declared so */
}
