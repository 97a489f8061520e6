/* usage: tern-arguments [GLOB [SEEDS [FIRST_SEED]]]. Each chip gets that many seeds of its own. */
#include "tests/arguments/tests.h"
#include "tests/testing.h"

static const pose poses[] = {
    {"H100", "cuda", {TERN_SM90, false, 132, 1024, 227 << 10, 228 << 10, 1024, 0}},
    {"RTX 3090", "cuda", {TERN_SM80, false, 82, 1024, 99 << 10, 100 << 10, 1024, 0}},
    {"MI300X", "hip", {TERN_CDNA, false, 304, 1024, 64 << 10, 64 << 10, 0, 0}},
    {"a small GPU", "opencl", {TERN_PORTABLE, false, 8, 256, 32 << 10, 32 << 10, 0, 0}},
    {"a CPU", "opencl", {TERN_PORTABLE, true, 4, 4096, 256 << 10, 256 << 10, 0, 0}},
};

#define LIST_TEST(name) cmocka_unit_test(name),

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {TESTS(LIST_TEST)};
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    seeds.count = argc > 2 ? strtoull(argv[2], NULL, 10) : getenv("TERN_TEST_FULL") ? 600 : 40;
    seeds.first = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
    int failures = 0;
    for (const pose *p = poses; p < poses + COUNT(poses); p++, seeds.first += seeds.count) {
        print_message("As %s\n", p->name);
        open_stage(p);
        failures += cmocka_run_group_tests_name(p->name, tests, NULL, NULL);
        close_stage();
    }
    report_times();
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
