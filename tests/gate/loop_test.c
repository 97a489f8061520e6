/* The reading of main loops, on listings that are small enough to count by eye. */
#include "tests/gate/loop.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define MFMA "v_mfma_f32_16x16x16_bf16 v[0:3], v[4:5], v[6:7], v[0:3]"
#define WMMA "v_wmma_f32_16x16x16_bf16 v[0:7], v[8:11], v[12:15], v[0:7]"
#define LOAD "global_load_dwordx4 v[8:11], v[2:3], off"
#define WRITE "ds_write_b128 v1, v[8:11]"
#define ADD "v_add_f32_e32 v1, v1, v1"

/* A branch's operand is the number of the instruction that it leads to. */
#define LOOP_OF(...) loop_of((const char *[]){__VA_ARGS__, "s_endpgm", NULL})
static main_loop loop_of(const char **lines) {
    instruction at[32];
    listing code = {at, 0};
    for (instruction *i = at; *lines; lines++, i++, code.count++) {
        snprintf(i->text, sizeof i->text, "%s", *lines);
        i->target = strstr(*lines, "branch") ? strtol(strchr(*lines, ' '), NULL, 10) : -1;
    }
    return read_main_loop(code);
}

static void products_outside_a_loop_are_no_main_loop(void **state) {
    (void)state;
    assert_int_equal(LOOP_OF(MFMA, ADD, "s_cbranch_scc1 1").products, 0);
}

static void three_instructions_hide_under_a_product(void **state) {
    (void)state;
    assert_int_equal(LOOP_OF(MFMA, ADD, ADD, "s_cbranch_scc1 0").matrix_percent, 100);
    assert_int_equal(LOOP_OF(ADD, ADD, ADD, ADD, MFMA, "s_cbranch_scc1 0").matrix_percent, 50);
    assert_int_equal(LOOP_OF("v_exp_f32_e32 v1, v1", MFMA, "s_cbranch_scc1 0").matrix_percent, 50);
}

static void shared_memory_bounds_a_step(void **state) {
    (void)state;
    main_loop loop = LOOP_OF(MFMA, "ds_read_b128 v[4:7], v1", "s_cbranch_scc1 0");
    assert_int_equal(loop.matrix_percent, 50);
}

static void a_step_skips_a_rare_case_but_not_a_load(void **state) {
    (void)state;
    main_loop loop = LOOP_OF("s_cbranch_scc1 2", LOAD, "s_cbranch_scc1 6", MFMA, "s_cbranch_scc1 0",
                             "s_endpgm", "ds_read_u16 v1, v1", MFMA, ADD, "s_branch 4");
    assert_int_equal(loop.instructions, 5);
    assert_int_equal(loop.narrow_reads, 0);
}

static void narrow_reads_are_counted(void **state) {
    (void)state;
    main_loop loop = LOOP_OF("ds_read_u16 v1, v1", "ds_load_u16_d16_hi v1, v1",
                             "ds_read_b32 v1, v1", MFMA, "s_cbranch_scc1 0");
    assert_int_equal(loop.narrow_reads, 2);
}

static void a_load_may_be_awaited_only_after_the_products(void **state) {
    (void)state;
    const char *all = "s_waitcnt vmcnt(0)", *again = "s_cbranch_scc1 0";
    assert_int_equal(LOOP_OF(all, WRITE, LOAD, MFMA, again).early_waits, 0);
    assert_int_equal(LOOP_OF(LOAD, all, WRITE, MFMA, again).early_waits, 1);
    assert_int_equal(LOOP_OF(WRITE, LOAD, MFMA, all, MFMA, again).early_waits, 1);
    assert_int_equal(LOOP_OF(LOAD, "s_waitcnt vmcnt(1)", WRITE, MFMA, again).early_waits, 0);
    const char *load = "global_load_b128 v[8:11], v[2:3], off";
    assert_int_equal(LOOP_OF(load, "s_wait_loadcnt 0x0", WMMA, again).early_waits, 1);
    assert_int_equal(LOOP_OF(load, "s_wait_loadcnt_dscnt 0x3", WMMA, again).early_waits, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_outside_a_loop_are_no_main_loop),
        cmocka_unit_test(three_instructions_hide_under_a_product),
        cmocka_unit_test(shared_memory_bounds_a_step),
        cmocka_unit_test(a_step_skips_a_rare_case_but_not_a_load),
        cmocka_unit_test(narrow_reads_are_counted),
        cmocka_unit_test(a_load_may_be_awaited_only_after_the_products)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
