#include "bench/workers/cases.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "tests/cases/cases.h"

static jmp_buf escape;
static char message[2048];

void fail_case(const char *file, int line, const char *format, ...) {
    (void)file, (void)line;
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    longjmp(escape, 1);
}

const char *case_family_name(int index) { return case_families[index].name; }

static const char *failure_of(test_context *t, const case_family *family, int seed) {
    if (setjmp(escape)) return message;
    family->run(t, (uint64_t)seed);
    return NULL;
}

bool run_case(tern_stream *stream, const char *name, const char **failure) {
    const char *last_word = strrchr(name, '_');
    int seed = last_word ? (int)strtol(last_word + 1, NULL, 10) : 0;
    for (const case_family *family = case_families; family->name; family++) {
        char its_name[96];
        snprintf(its_name, sizeof its_name, CASE_NAME_FORMAT, family->name, seed);
        if (strcmp(its_name, name) != 0) continue;
        test_context t = test_begin(stream);
        *failure = failure_of(&t, family, seed);
        tern_stream_wait(stream); /* which may still copy into the test's memory */
        test_end(&t);
        return true;
    }
    return false;
}
