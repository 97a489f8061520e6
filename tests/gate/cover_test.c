#include "tests/gate/cover.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum { COUNT = 81 };

static char texts[COUNT][128];
static variant variants[COUNT];

static int link_variants(void **state) {
    (void)state;
    for (int i = 0; i < COUNT; i++)
        variants[i] = (variant){
            .next = i + 1 < COUNT ? &variants[i + 1] : NULL, .entry = "one", .text = texts[i]};
    return 0;
}

static int count_chosen(void) {
    int chosen = 0;
    for (int i = 0; i < COUNT; i++) chosen += variants[i].is_chosen;
    return chosen;
}

/* Variant i has four options, which are its digits in base 3. */
static int option(int i, int which) { return i / (int[]){1, 3, 9, 27}[which] % 3; }

static void define_options(void) {
    for (int i = 0; i < COUNT; i++)
        snprintf(texts[i], sizeof texts[i],
                 "#define A %d\n#define B %d\n#define C %d\n#define D %d\n#line 1\n", option(i, 0),
                 option(i, 1), option(i, 2), option(i, 3));
}

static void fewer_variants_cover_every_value(void **state) {
    (void)state;
    define_options();
    choose_cover(variants, EACH_VALUE);
    assert_int_equal(count_chosen(), 3);
    for (int which = 0; which < 4; which++) {
        int values = 0;
        for (int i = 0; i < COUNT; i++) values |= variants[i].is_chosen << option(i, which);
        assert_int_equal(values, 07);
    }
}

static void few_variants_cover_every_pair(void **state) {
    (void)state;
    define_options();
    choose_cover(variants, EACH_PAIR);
    assert_in_range(count_chosen(), 9, 18); /* nine is the fewest possible */
    for (int a = 0; a < 4; a++)
        for (int b = 0; b < a; b++) {
            int pairs = 0;
            for (int i = 0; i < COUNT; i++)
                pairs |= variants[i].is_chosen << (option(i, a) * 3 + option(i, b));
            assert_int_equal(pairs, 0777);
        }
}

static void sizes_are_grouped_but_tuned_variants_and_other_entries_are_kept(void **state) {
    (void)state;
    for (int i = 0; i < COUNT; i++) snprintf(texts[i], sizeof texts[i], "#define N %d\n", i);
    variants[1].is_tuned = variants[2].is_tuned = true;
    variants[3].entry = "another";
    choose_cover(variants, EACH_PAIR);
    assert_true(variants[1].is_chosen && variants[2].is_chosen && variants[3].is_chosen);
    assert_int_equal(count_chosen(), 3 + 3); /* those, and one for each other range */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(fewer_variants_cover_every_value, link_variants),
        cmocka_unit_test_setup(few_variants_cover_every_pair, link_variants),
        cmocka_unit_test_setup(sizes_are_grouped_but_tuned_variants_and_other_entries_are_kept,
                               link_variants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
