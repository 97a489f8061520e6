/* usage: tern-tests [GLOB]
 * TERN_TEST_SHARD=I/N runs every Nth test. Exits 77 if the backend or target isn't there. */
#include "tests/cases/cases.h"
#include "tests/suite/suite.h"

#include <fnmatch.h>

enum { MOST_TESTS = 8192, SKIPPED = 77 };

typedef struct {
    char name[96];
    void (*body)(test_context *);
    const case_family *family;
    uint64_t seed;
    test_context test;
} test;

tern_device *device;
tern_device_info device_info = TERN_DEVICE_INFO_INIT;
static test tests[MOST_TESTS];
static int test_count;

void register_test(const char *name, void (*body)(test_context *)) {
    if (test_count == MOST_TESTS) abort();
    tests[test_count].body = body;
    snprintf(tests[test_count++].name, sizeof tests->name, "%s", name);
}

/* Nearly every case compiles a variant of its own, which takes a second or so. */
static void register_random_cases(void) {
    int cases = getenv("TERN_TEST_FULL") ? 60 : getenv("TERN_TEST_TINY") ? 4 : 8;
    for (const case_family *family = case_families; family->name; family++)
        for (int seed = 0; seed < cases; seed++) {
            char name[96];
            snprintf(name, sizeof name, "%s_random_%d", family->name, seed);
            tests[test_count].family = family;
            tests[test_count].seed = (uint64_t)seed;
            register_test(name, NULL);
        }
}

static int set_up(void **state) {
    tern_stream *stream = NULL;
    tern_status status = tern_stream_create(device, &stream);
    ((test *)*state)->test = test_begin(stream);
    return (int)status;
}

static void run(void **state) {
    test *t = *state;
    if (t->family)
        t->family->run(&t->test, t->seed);
    else
        t->body(&t->test);
}

static int tear_down(void **state) {
    test_context *t = &((test *)*state)->test;
    tern_stream_destroy(t->stream);
    test_end(t);
    return 0;
}

static bool is_in_shard(int number) {
    char *rest = getenv("TERN_TEST_SHARD");
    long shard = rest ? strtol(rest, &rest, 10) : 0,
         shards = rest && *rest ? strtol(rest + 1, NULL, 10) : 1;
    return shards > 0 && number % shards == shard;
}

static int open_device(void) {
    tern_status status = tern_device_open(NULL, &device);
    if (!status) status = tern_device_describe(device, &device_info);
    if (status)
        return printf("%s%s\n", status == TERN_ERROR_UNAVAILABLE ? "skipped: " : "",
                      tern_last_error()),
               status == TERN_ERROR_UNAVAILABLE ? SKIPPED : 1;
    printf("%s:%d, %s, target %s\n", device_info.backend, device_info.index, device_info.name,
           device_info.target);
    const char *target = getenv("TERN_TARGET");
    if (!target || !*target || !strcmp(target, device_info.target)) return 0;
    printf("skipped: the device has no target %s\n", target);
    tern_device_close(device);
    return SKIPPED;
}

int main(int argc, char **argv) {
    if (argc == 3 && !strcmp(argv[1], "--child")) return run_as_child(argv[2]);
    int status = open_device();
    if (status) return status;
    register_random_cases();
    static struct CMUnitTest chosen[MOST_TESTS];
    size_t count = 0;
    for (int i = 0, matches = 0; i < test_count; i++)
        if ((argc < 2 || !fnmatch(argv[1], tests[i].name, FNM_EXTMATCH)) && is_in_shard(matches++))
            chosen[count++] = (struct CMUnitTest){tests[i].name, run, set_up, tear_down, &tests[i]};
    int failures = _cmocka_run_group_tests("tern", chosen, count, NULL, NULL);
    tern_device_close(device);
    return failures || !count;
}
