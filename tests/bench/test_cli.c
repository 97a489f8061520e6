/* tern-bench as its users meet it: through a shell, on OpenCL. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include <cmocka.h>
#include <jansson.h>

#define BENCH "'" BENCH_PATH "'"
#define FAULTY_BENCH "'" FAULTY_BENCH_PATH "'"
#define SMALL " --backend opencl --size small"
#define TO_FILE " --json results.json"

/* The last command's standard output and error, and the file that it wrote. */
static char output[1 << 16];
static json_t *results;

static int forget_results(void **state) {
    (void)state;
    json_decref(results);
    results = NULL;
    remove("results.json");
    return 0;
}

static void expect_status(int status, const char *command) {
    forget_results(NULL);
    char line[4096];
    snprintf(line, sizeof line, "%s 2>&1", command);
    FILE *shell = popen(line, "r"); /* NOLINT(cert-env33-c): users have a shell too */
    assert_non_null(shell);
    output[fread(output, 1, sizeof output - 1, shell)] = '\0';
    int ending = pclose(shell);
    results = json_load_file("results.json", 0, NULL);
    if (!WIFEXITED(ending) || WEXITSTATUS(ending) != status)
        fail_msg("%s\nended with %#x, not status %d:\n%s", command, ending, status, output);
}

static void expect_output(const char *text) {
    if (!strstr(output, text)) fail_msg("'%s' is not in:\n%s", text, output);
}

static size_t result_count(void) { return json_array_size(json_object_get(results, "benchmarks")); }

static json_t *result_field(size_t index, const char *object, const char *key) {
    json_t *benchmark = json_array_get(json_object_get(results, "benchmarks"), index);
    json_t *field = json_object_get(json_object_get(benchmark, object), key);
    assert_non_null(field);
    return field;
}

static void expect_result(size_t index, const char *workload, const char *backend) {
    assert_string_equal(json_string_value(result_field(index, "params", "workload")), workload);
    assert_string_equal(json_string_value(result_field(index, "params", "backend")), backend);
}

static void bad_arguments_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {BENCH, "usage:"},
        {BENCH " sprint", "no command 'sprint'"},
        {BENCH " run --fast", "'--fast'"},
        {BENCH " run --suite", "--suite needs a value"},
        {BENCH " run --suite nope", "no suite 'nope'"},
        {BENCH " run --size=huge", "expected full or small"},
        {BENCH " run --filter '('", "no regular expression"},
        {BENCH " run --filter nothing_like_it", "no workload matches"},
        {BENCH " run --backend metal", "is no backend"},
        {BENCH " run --backend opencl/", "is no backend"},
        {BENCH " run --backend ,", "--backend is empty"},
        {BENCH " run --backend opencl,opencl", "twice"},
        {BENCH " check --cases 0", "expected an integer from 1 to 1000"},
        {BENCH " check --wall-clock", "'--wall-clock'"},
        {BENCH " check --filter nothing_like_it", "no check matches"},
        {BENCH " list --json x", "'--json'"},
        {BENCH " serve --backend cuda,opencl", "one backend"},
        {BENCH " run --json --stats", "--json needs a value"},
        {BENCH " devices all", "devices doesn't take 'all'"},
        {BENCH " run --stats=yes", "takes no value"},
        {BENCH " run --json a --csv ./a", "two outputs"},
        {BENCH " run --set seq", "expected a parameter and values"},
        {BENCH " run --set seq=1 --set seq=2", "twice"},
        {BENCH " run --set seq=8,", "seq is ''; expected 1 to"},
        {BENCH " run --set seq=0", "seq is '0'; expected 1 to"},
        {BENCH " run --set seq=1e3", "seq is '1e3'"},
        {BENCH " run --set rows=99999999999999999999", "expected 1 to 16777216"},
        {BENCH " run --set dtype=i32", "expected f32, f16 or bf16"},
        {BENCH " run rows_gelu_fwd --set seq=8", "no parameter 'seq'; it has rows, width, dtype"},
        {BENCH " run --set m=$(seq -s, 99)", "more than 2000 workloads"},
        {BENCH " compare", "needs result files"},
        {BENCH " compare a --fail-below 5%", "expected a ratio"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_status(2, cases[i][0]);
        expect_output(cases[i][1]);
    }
}

static void list_obeys_suite_and_filter(void **state) {
    (void)state;
    expect_status(0, BENCH " list --suite rope --filter 'phi3_fwd|sweep'");
    assert_string_equal(output, "rope         rope_phi3_fwd\n");
}

static void devices_accounts_for_every_backend(void **state) {
    (void)state;
    expect_status(0, BENCH " devices");
    expect_output("cuda");
    expect_output("hip");
    expect_output("opencl:0");
}

static void backends_alternate_and_stand_side_by_side(void **state) {
    (void)state;
    expect_status(0, BENCH " run --filter llama_2_7b_.wd --size small"
                           " --backend opencl,opencl/portable" TO_FILE);
    expect_output("launches  opencl/portable, small size");
    assert_int_equal(result_count(), 4);
    expect_result(0, "rope_llama_2_7b_fwd", "opencl");
    expect_result(1, "rope_llama_2_7b_fwd", "opencl/portable");
    expect_result(2, "rope_llama_2_7b_bwd", "opencl");
    assert_string_equal(json_string_value(result_field(0, "params", "size")), "small");
    assert_non_null(strstr(json_string_value(result_field(0, "extra_info", "compiler")), "OpenCL"));
    assert_int_equal(json_array_size(result_field(0, "stats", "data")), 21);
    assert_true(json_real_value(result_field(0, "stats", "median")) > 0);
    assert_true(json_real_value(result_field(0, "extra_info", "ceiling_seconds")) > 0);
    assert_int_equal(json_integer_value(result_field(0, "extra_info", "launches")), 1);
    /* Q and K are read and written, and two tables are read, in bf16. */
    assert_int_equal(json_integer_value(result_field(0, "extra_info", "bytes")),
                     2 * (4 * 2 * 8 + 2) * 128 * 64);
}

static void failing_backend_keeps_the_others_rows(void **state) {
    (void)state;
    expect_status(1, BENCH " run --filter llama_2_7b_fwd --size small"
                           " --backend opencl:99,opencl" TO_FILE);
    expect_output("tern-bench: opencl:99: ");
    assert_int_equal(result_count(), 1);
    expect_result(0, "rope_llama_2_7b_fwd", "opencl");
}

static void absent_backend_is_no_failure_unless_named(void **state) {
    (void)state;
    expect_status(0, "CUDA_VISIBLE_DEVICES= TERN_BACKEND=cuda " BENCH
                     " run --filter llama_2_7b_fwd --size small --backend all");
    expect_output("cuda: skipped: ");
    expect_status(1, "CUDA_VISIBLE_DEVICES= TERN_BACKEND=cuda " BENCH " run");
    expect_output("no backend could start");
}

static void unwritable_file_is_refused_before_any_row(void **state) {
    (void)state;
    expect_status(1, BENCH " run --json no/such/folder.json" SMALL);
    expect_output("cannot write no/such/folder.json");
    assert_null(strstr(output, "launches"));
}

static void wrong_result_gets_no_time(void **state) {
    (void)state;
    expect_status(1, "FAULT=swap " FAULTY_BENCH " run --filter llama_2_7b_fwd" SMALL TO_FILE);
    expect_output("rope_llama_2_7b_fwd on opencl: wrong: ");
    assert_non_null(results);
    assert_int_equal(result_count(), 0);
}

static void token_left_unwritten_is_a_wrong_result(void **state) {
    (void)state;
    expect_status(1, "FAULT=hole " FAULTY_BENCH " run --filter llama_2_7b_fwd" SMALL);
    expect_output("wrong: element ");
    expect_output("is NaN");
}

static void wrong_reduction_of_right_rows_gets_no_time(void **state) {
    (void)state;
    expect_status(1, "FAULT=reduction " FAULTY_BENCH
                     " run --filter 'nanogpt_cross_entropy_fwd|rmsnorm_4096_bwd'" SMALL);
    expect_output("nanogpt_cross_entropy_fwd on opencl: wrong: out[0] of 1 ");
    expect_output("rows_rmsnorm_4096_bwd on opencl: wrong: dweight[");
}

static void wrong_call_inside_a_model_is_named(void **state) {
    (void)state;
    expect_status(1, "FAULT=reduction " FAULTY_BENCH " run nanogpt_gpt2_fwd" SMALL);
    expect_output("nanogpt_gpt2_fwd on opencl: wrong: call 14, tern_cross_entropy: loss[0]");
}

static void model_too_large_or_ill_formed_gets_a_message(void **state) {
    (void)state;
    expect_status(0, BENCH " run llama_2_7b_grad,width=1048576" SMALL);
    expect_output("too large: the model is too large for the device");
    expect_status(1, BENCH " run nanogpt_csa_fwd,width=100" SMALL);
    expect_output("head must divide width");
}

static void kernels_account_for_every_launch(void **state) {
    (void)state;
    expect_status(0, BENCH " run nanogpt_csa_fwd --kernels" SMALL TO_FILE);
    expect_output("attention_forward");
    const json_t *kernels = result_field(0, "extra_info", "kernels"), *kernel;
    json_int_t launches = 0;
    double last = 1e9;
    size_t i;
    json_array_foreach(kernels, i, kernel) {
        double seconds = json_real_value(json_object_get(kernel, "seconds"));
        json_int_t count = json_integer_value(json_object_get(kernel, "launches"));
        assert_true(seconds > 0 && seconds <= last);
        if (!strcmp(json_string_value(json_object_get(kernel, "name")), "gemm"))
            assert_int_equal(count, 2);
        launches += count, last = seconds;
    }
    assert_int_equal(launches, json_integer_value(result_field(0, "extra_info", "launches")));
}

static json_int_t bytes_of(size_t index, const char *workload) {
    expect_result(index, workload, "opencl");
    return json_integer_value(result_field(index, "extra_info", "bytes"));
}

static void bytes_are_the_fewest_that_must_move(void **state) {
    (void)state;
    expect_status(0, BENCH " run --filter 'gelu_grad|embedding_fwd'" SMALL TO_FILE);
    /* x counts once for both passes. The rest are dx, the sum and its gradient. */
    assert_int_equal(bytes_of(0, "nanogpt_gelu_grad"), 2 * (2 * 128 * 256 + 2));
    /* 128 ids of 250 name about 100 distinct rows of 512 bytes. */
    assert_in_range(bytes_of(1, "rows_embedding_fwd") - 128 * (8 + 512), 90 * 512, 110 * 512);
}

static void crash_costs_one_row(void **state) {
    (void)state;
    expect_status(1, "FAULT=crash " FAULTY_BENCH " run --filter llama_2_7b_.wd" SMALL TO_FILE);
    expect_output("rope_llama_2_7b_fwd on opencl: failed: the worker died");
    assert_int_equal(result_count(), 1);
    expect_result(0, "rope_llama_2_7b_bwd", "opencl");
}

static void any_product_runs_by_its_name(void **state) {
    (void)state;
    expect_status(0, BENCH " run gemm_9x17x33_tt" SMALL TO_FILE " sgemm_8x8x8_nn");
    expect_result(0, "gemm_9x17x33_tt", "opencl");
    expect_result(1, "sgemm_8x8x8_nn", "opencl");
    assert_int_equal(json_integer_value(result_field(0, "extra_info", "flops")), 2 * 9 * 17 * 33);
    expect_status(2, BENCH " run gemm_0x17x33_tt");
    expect_output("no workload 'gemm_0x17x33_tt'");
}

static void set_sweeps_the_workloads_that_have_the_parameter(void **state) {
    (void)state;
    expect_status(
        0,
        BENCH " run rope_llama_2_7b_fwd rows_gelu_fwd --set seq=5,7 --set dtype=f32" SMALL TO_FILE);
    assert_int_equal(result_count(), 3);
    assert_int_equal(bytes_of(0, "rope_llama_2_7b_fwd,seq=5,dtype=f32"),
                     4 * (4 * 2 * 8 + 2) * 5 * 64);
    assert_int_equal(bytes_of(1, "rope_llama_2_7b_fwd,seq=7,dtype=f32"),
                     4 * (4 * 2 * 8 + 2) * 7 * 64);
    expect_result(2, "rows_gelu_fwd,dtype=f32", "opencl");
}

static void impossible_workloads_are_named_and_the_rest_goes_on(void **state) {
    (void)state;
    expect_status(1,
                  BENCH " run nope rope_llama_3_8b_fwd,groups=3 rope_sweep_default_grad,margin=128"
                        " rope_sweep_default_grad,percent=0"
                        " rope_phi3_fwd,batch=16777216,seq=16777216,head_size=65536"
                        " gemm_8x8x8_nn,m=16777216,n=16777216,k=16777216"
                        " nanogpt_cross_entropy_fwd,width=9" SMALL TO_FILE);
    expect_output("no workload 'nope'");
    expect_output("heads must be a multiple of groups");
    expect_output("margin must be less than seq");
    expect_output("percent leaves no channel");
    expect_output("head_size=65536 on opencl: too large: ");
    expect_output("k=16777216 on opencl: too large: ");
    assert_int_equal(result_count(), 1);
    expect_status(1, BENCH " run nope rope_llama_2_7b_fwd" SMALL);
}

static void each_method_is_labelled(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"", "cold cache, device events"},
                                           {"--warm-cache", "warm cache, device events"},
                                           {"--wall-clock", "cold cache, wall clock"},
                                           {"--wall-clock --warm-cache", "warm cache, wall clock"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char command[2048];
        snprintf(command, sizeof command, "%s run %s rope_llama_2_7b_fwd --stats" SMALL TO_FILE,
                 BENCH, cases[i][0]);
        expect_status(0, command);
        expect_output(cases[i][1]);
        expect_output("outliers");
        assert_string_equal(json_string_value(result_field(0, "extra_info", "method")),
                            cases[i][1]);
        assert_true(json_string_length(result_field(0, "extra_info", "commit")) >= 7);
    }
}

static void interrupt_keeps_what_has_finished(void **state) {
    (void)state;
    expect_status(130, "FAULT=interrupt " FAULTY_BENCH
                       " run rows_gelu_fwd rope_llama_2_7b_fwd rows_swiglu_fwd" SMALL TO_FILE);
    expect_output("interrupted; these rows had finished");
    expect_output("GB/s");
    assert_int_equal(result_count(), 1);
    expect_result(0, "rows_gelu_fwd", "opencl");
}

static void pipe_gets_one_document(void **state) {
    (void)state;
    expect_status(0, BENCH " run rows_gelu_fwd rope_llama_2_7b_fwd" SMALL
                           " --json /dev/fd/3 3>&1 >/dev/null | cat >results.json");
    assert_int_equal(result_count(), 2);
}

static void old_file_outlives_a_run_with_no_results(void **state) {
    (void)state;
    expect_status(1, "echo '[7]' >results.json; " BENCH
                     " run rope_llama_3_8b_fwd,groups=3" SMALL TO_FILE);
    expect_output("results.json is left as it was");
    assert_int_equal(json_integer_value(json_array_get(results, 0)), 7);
}

static void tune_times_the_candidates(void **state) {
    (void)state;
    expect_status(0, BENCH " tune --candidates 2 gemm_64x64x64_nt" SMALL);
    expect_output("rank 2 ");
    expect_output("geometric mean of 1:");
    assert_null(strstr(output, "rank 3 "));
    expect_status(0, BENCH " tune rows_gelu_fwd" SMALL);
    expect_output("none of these workloads has candidates");
    expect_status(2, BENCH " tune --candidates 0");
    expect_output("expected an integer from 1 to 200");
}

static void check_ends_with_times_in_one_file(void **state) {
    (void)state;
    expect_status(0, BENCH " check --filter '^rows_rmsnorm_4096_fwd'" SMALL TO_FILE
                           " && grep -c '\"failures\": {}' results.json");
    expect_output("Please send results.json to Tern's maintainers.\n1\n");
    expect_result(0, "rows_rmsnorm_4096_fwd", "opencl");
}

static void tune_saves_beside_the_cache(void **state) {
    (void)state;
#define TUNE_AND_SAVE BENCH " tune --save --candidates 2 gemm_64x64x64_nt" SMALL
    expect_status(0, "TERN_CACHE_DIR=tuned " TUNE_AND_SAVE " && ls tuned && rm -r tuned");
    expect_output("  saved rank ");
    expect_output(".tuning\n");
    expect_status(1, "TERN_CACHE_LIMIT=0 " TUNE_AND_SAVE);
    expect_output("the kernel cache is off");
}

static void check_reports_on_cases_and_workloads(void **state) {
    (void)state;
    expect_status(0, "TERN_TARGET=portable " BENCH
                     " check --cases 2 --filter '^rope_(random|llama_2_7b_fwd)'" SMALL);
    expect_output("Tern 0.");
    expect_output("target portable, driver ");
    expect_output("  random rope                  2 of 2\n  suite rope                   1 of 1\n");
    expect_output("compiled with ");
    expect_output("opencl: 3 passed, 0 failed, 0 too large for the device, 0 not run\n\nPassed.");
}

static void check_names_each_failure_and_goes_on(void **state) {
    (void)state;
#define FAULTY_CHECK \
    FAULTY_BENCH " check --cases 1 --filter '^rope_(random|llama_2_7b_fwd)|rows_gelu_fwd'" SMALL
    static const char *const cases[][2] = {{"FAULT=scale " FAULTY_CHECK, "_out["},
                                           {"FAULT=crash " FAULTY_CHECK, "the worker died"}};
    for (int i = 0; i < 2; i++) {
        expect_status(1, cases[i][0]);
        expect_output("FAILED rope_random_0: ");
        expect_output("FAILED rope_llama_2_7b_fwd: ");
        expect_output(cases[i][1]);
        expect_output("1 passed, 2 failed, 0 too large for the device, 0 not run\n\nFAILED.");
    }
    expect_status(130, "FAULT=interrupt " FAULTY_CHECK);
    expect_output("INTERRUPTED in rope_random_0");
    expect_output("0 passed, 0 failed, 0 too large for the device, 3 not run");
}

static void serve_answers_each_line(void **state) {
    (void)state;
    expect_status(0, "printf 'nope\\nrope_llama_2_7b_fwd\\n' | " BENCH " serve" SMALL);
    expect_output("\"size\":\"small\"}\n{\"outcome\":\"unknown\"");
    expect_output("}\n{\"outcome\":\"ok\",\"benchmark\":{\"group\":\"rope_llama_2_7b_fwd\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(list_obeys_suite_and_filter),
        cmocka_unit_test(devices_accounts_for_every_backend),
        cmocka_unit_test(backends_alternate_and_stand_side_by_side),
        cmocka_unit_test(failing_backend_keeps_the_others_rows),
        cmocka_unit_test(absent_backend_is_no_failure_unless_named),
        cmocka_unit_test(unwritable_file_is_refused_before_any_row),
        cmocka_unit_test(wrong_result_gets_no_time),
        cmocka_unit_test(token_left_unwritten_is_a_wrong_result),
        cmocka_unit_test(wrong_reduction_of_right_rows_gets_no_time),
        cmocka_unit_test(wrong_call_inside_a_model_is_named),
        cmocka_unit_test(model_too_large_or_ill_formed_gets_a_message),
        cmocka_unit_test(kernels_account_for_every_launch),
        cmocka_unit_test(bytes_are_the_fewest_that_must_move),
        cmocka_unit_test(crash_costs_one_row),
        cmocka_unit_test(any_product_runs_by_its_name),
        cmocka_unit_test(set_sweeps_the_workloads_that_have_the_parameter),
        cmocka_unit_test(impossible_workloads_are_named_and_the_rest_goes_on),
        cmocka_unit_test(each_method_is_labelled),
        cmocka_unit_test(interrupt_keeps_what_has_finished),
        cmocka_unit_test(pipe_gets_one_document),
        cmocka_unit_test(old_file_outlives_a_run_with_no_results),
        cmocka_unit_test(tune_times_the_candidates),
        cmocka_unit_test(tune_saves_beside_the_cache),
        cmocka_unit_test(check_ends_with_times_in_one_file),
        cmocka_unit_test(check_reports_on_cases_and_workloads),
        cmocka_unit_test(check_names_each_failure_and_goes_on),
        cmocka_unit_test(serve_answers_each_line),
    };
    return cmocka_run_group_tests(tests, NULL, forget_results);
}
