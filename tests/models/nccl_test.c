/* tern-lm's use of NCCL or RCCL with a communicator of one rank, which needs neither MPI nor a
 * second GPU. One rank's sum is its own values, so this shows that the library takes our context,
 * stream and memory and harms none of them, but not that it adds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "models/parallel/nccl.h"

enum { SKIPPED = 77, ROUNDS = 3, TENSORS = 3 };

static lm_work work;
static lm_nccl *nccl;

static void expect_ok(void) {
    if (work.status) fail_msg("%s", work.message);
}

static tern_graph *record_doubling(const tern_tensor *tensors) {
    tern_graph *graph = NULL;
    lm_ok(&work, tern_graph_begin(work.stream));
    for (int i = 0; i < TENSORS; i++) {
        tern_scale_args args = TERN_SCALE_ARGS_INIT;
        args.x = args.out = &tensors[i], args.scale = 2;
        LM_CALL(&work, scale, &args);
    }
    lm_ok(&work, tern_graph_end(work.stream, &graph));
    return graph;
}

static void sums_between_graphs_keep_the_values_of_one_rank(void **state) {
    (void)state;
    lm_nccl_id id = lm_nccl_create_id(&work, nccl);
    lm_nccl_join(&work, nccl, &id, 0, 1);
    expect_ok();

    const int64_t sizes[TENSORS] = {1, 1001, 100003};
    tern_tensor tensors[TENSORS];
    float *values = lm_allocate(&work, sizes[TENSORS - 1], sizeof *values);
    for (int i = 0; i < TENSORS; i++) {
        for (int64_t j = 0; j < sizes[i]; j++) values[j] = (float)(i + j + 1);
        tensors[i] = lm_tensor(&work, TERN_F32, LM_SHAPE(sizes[i]));
        lm_upload(&work, &tensors[i], values);
    }
    tern_graph *doubling = record_doubling(tensors);
    for (int round = 0; round < ROUNDS && !work.status; round++) {
        lm_ok(&work, tern_graph_launch(work.stream, doubling));
        lm_nccl_sum(&work, nccl, tensors, TENSORS);
    }
    tern_graph_destroy(doubling);
    lm_nccl_leave(&work, nccl);

    for (int i = 0; i < TENSORS; i++) {
        lm_download(&work, values, &tensors[i]);
        expect_ok();
        for (int64_t j = 0; j < sizes[i]; j++)
            assert_true(values[j] == (float)((i + j + 1) << ROUNDS));
    }
}

static void a_refusal_is_reported_in_the_library_s_words(void **state) {
    (void)state;
    lm_nccl_id id = lm_nccl_create_id(&work, nccl);
    expect_ok();
    lm_nccl_join(&work, nccl, &id, 1, 1);
    assert_int_equal(work.status, TERN_ERROR_BACKEND);
    assert_non_null(strstr(work.message, "CCL cannot connect: invalid"));
}

int main(void) {
    const char *reason = work.message;
    if (lm_ok(&work, tern_device_open(NULL, &work.device)) &&
        lm_ok(&work, tern_stream_create(work.device, &work.stream)))
        nccl = lm_load_nccl(&work, &reason);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_between_graphs_keep_the_values_of_one_rank),
        cmocka_unit_test(a_refusal_is_reported_in_the_library_s_words),
    };
    if (!nccl) printf("skipped: %s\n", reason);
    int status =
        nccl ? cmocka_run_group_tests_name(lm_nccl_name(nccl), tests, NULL, NULL) : SKIPPED;
    tern_stream_destroy(work.stream);
    lm_free(&work);
    tern_device_close(work.device);
    return status;
}
