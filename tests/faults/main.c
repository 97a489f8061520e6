/* usage: tern-faults mock|real [GLOB]
 * `real` takes the device that TERN_BACKEND chooses, and exits 77 if it isn't there. */
#include "tests/faults/stage.h"

#include <fnmatch.h>

enum { MOST_TESTS = 64, USAGE = 2, SKIPPED = 77 };

tern_device *device;
tern_device_info device_info = TERN_DEVICE_INFO_INIT;

static struct {
    struct CMUnitTest tests[MOST_TESTS];
    size_t count;
} mock_tests, real_tests;

void register_fault_test(const char *name, CMUnitTestFunction body, bool is_real) {
    __typeof__(mock_tests) *list = is_real ? &real_tests : &mock_tests;
    if (list->count == MOST_TESTS) abort();
    list->tests[list->count++] = (struct CMUnitTest){.name = name, .test_func = body};
}

int main(int argc, char **argv) {
    bool is_real = argc > 1 && !strcmp(argv[1], "real");
    if (argc < 2 || argc > 3 || (!is_real && strcmp(argv[1], "mock") != 0))
        return fputs("usage: tern-faults mock|real [GLOB]\n", stderr), USAGE;
    tern_status status = is_real ? tern_device_open(NULL, &device) : TERN_OK;
    if (device) status = tern_device_describe(device, &device_info);
    if (status) return puts(tern_last_error()), status == TERN_ERROR_UNAVAILABLE ? SKIPPED : 1;

    __typeof__(mock_tests) *list = is_real ? &real_tests : &mock_tests;
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        if (argc == 2 || !fnmatch(argv[2], list->tests[i].name, FNM_EXTMATCH))
            list->tests[count++] = list->tests[i];
    int failures = _cmocka_run_group_tests("faults", list->tests, count, NULL, NULL);
    tern_device_close(device);
    const char *spared = argc == 2 && !is_real ? flaky_call_never_failed() : NULL;
    if (spared) return printf("no test made the backend's %s fail\n", spared), 1;
    return failures || !count;
}
