/* usage: tern-arguments [GLOB [SEEDS [FIRST_SEED]]]. Each chip gets that many seeds of its own. */
#include "tests/arguments/tests.h"
#include "tests/chips.h"
#include "tests/testing.h"

static const pose poses[] = {{&h100, "cuda", ""},        {&rtx_3090, "cuda", ""},
                             {&rtx_5090, "cuda", ""},    {&mi300x, "hip", ""},
                             {&small_gpu, "opencl", ""}, {&some_cpu, "opencl", ""}};

#define LIST_TEST(name) cmocka_unit_test(name),

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {TESTS(LIST_TEST)};
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    seeds.count = argc > 2 ? strtoull(argv[2], NULL, 10) : getenv("TERN_TEST_FULL") ? 600 : 40;
    seeds.first = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
    int failures = 0;
    for (const pose *p = poses; p < poses + COUNT(poses); p++, seeds.first += seeds.count) {
        print_message("As %s\n", p->chip->name);
        open_stage(p);
        failures += cmocka_run_group_tests_name(p->chip->name, tests, NULL, NULL);
        close_stage();
    }
    report_times();
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
