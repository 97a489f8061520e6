/* usage: drivers-test cuda|hip|opencl|rocm [GLOB] */
#include "tests/drivers/drivers.h"
#include "tests/testing.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_TESTS = 64, SKIPPED = 77 };

typedef struct {
    const char *backends, *name;
    void (*body)(void);
} test;

const char *backend;
static test tests[MOST_TESTS];
static int test_count;

bool backend_is(const char *name) { return !strcmp(backend, name); }

void add_test(const char *backends, const char *name, void (*body)(void)) {
    if (test_count == MOST_TESTS) abort();
    tests[test_count++] = (test){backends, name, body};
}

/* Only children call it. */
void fail_case(const char *file, int line, const char *format, ...) {
    va_list values;
    va_start(values, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    _exit(1);
}

int in_child(void (*body)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        /* cmocka's handlers would go on to the next test in this process. */
        static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
        for (int i = 0; i < COUNT(crashes); i++) signal(crashes[i], SIG_DFL);
        body();
        exit(0);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) abort();
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void run(void **state) { assert_int_equal(in_child(((test *)*state)->body), 0); }

static void look_for_a_device(void) { OK(tern_backend_count_devices(backend, NULL, &(int){0})); }

int main(int argc, char **argv) {
    if (argc < 2) return fprintf(stderr, "name a backend\n"), 2;
    backend = argv[1];
    setenv("TERN_BACKEND", backend, 1);
    if (backend_is("opencl") && in_child(look_for_a_device) == 1) return SKIPPED;
    struct CMUnitTest chosen[MOST_TESTS];
    size_t count = 0;
    for (test *t = tests; t < tests + test_count; t++)
        if (strstr(t->backends, backend) && (argc < 3 || !fnmatch(argv[2], t->name, 0)))
            chosen[count++] = (struct CMUnitTest){t->name, run, NULL, NULL, t};
    return _cmocka_run_group_tests(backend, chosen, count, NULL, NULL) || !count;
}
