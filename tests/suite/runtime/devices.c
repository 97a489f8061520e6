#include "api/runtime/stream.h"
#include "tests/suite/suite.h"

#include <pthread.h>

static tern_status open_named(const char *backend, const char *target, tern_device_info *info) {
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.backend = backend, options.target = target;
    tern_device *opened;
    tern_status status = tern_device_open(&options, &opened);
    if (!status) OK(tern_device_describe(opened, info));
    tern_device_close(opened);
    return status;
}

TEST(backend_choice_ignores_case_and_blanks_and_takes_lists) {
    char text[64], name[16];
    for (size_t i = 0; i < sizeof name; i++) name[i] = (char)(device_info.backend[i] & ~0x20);
    snprintf(text, sizeof text, " %s : 99 ,\t%s:0 ", device_info.backend, name);
    tern_device_info info = TERN_DEVICE_INFO_INIT;
    OK(open_named(text, NULL, &info));
    assert_string_equal(info.backend, device_info.backend);
    assert_int_equal(info.index, 0);
}

TEST(explicit_choice_never_falls_back) {
    char text[64];
    snprintf(text, sizeof text, "%s:99", device_info.backend);
    FAILS(open_named(text, NULL, &(tern_device_info)TERN_DEVICE_INFO_INIT), TERN_ERROR_UNAVAILABLE,
          "there is no device 99");
}

TEST(unknown_backend_or_target_is_refused) {
    tern_device_info info = TERN_DEVICE_INFO_INIT;
    static const char *const bad[] = {
        "metal", "cuda:", "cuda:-1", "opencl:1x", "opencl:99999999999", "opencl;cuda", ":1"};
    for (int i = 0; i < COUNT(bad); i++) REFUSED(open_named(bad[i], NULL, &info), "TERN_BACKEND");
    REFUSED(open_named(NULL, "sm70", &info), "TERN_TARGET");
}

TEST(target_can_be_capped) {
    tern_device_info info = TERN_DEVICE_INFO_INIT;
    OK(open_named(NULL, " Portable", &info));
    assert_string_equal(info.target, "portable");
    assert_in_range(info.shared_bytes, 1, 32768);
    OK(open_named(NULL, "sm80", &info));
    assert_string_not_equal(info.target, "sm90");
}

TEST(devices_are_listed_as_they_open) {
    int count;
    tern_device_info info = TERN_DEVICE_INFO_INIT;
    OK(tern_backend_count_devices(device_info.backend, NULL, &count));
    assert_true(count > device_info.index);
    OK(tern_backend_describe_device(device_info.backend, device_info.index, NULL, &info));
    assert_string_equal(info.name, device_info.name);
    assert_true(info.largest_buffer > 0 && info.units > 0 && *info.driver);
    FAILS(tern_backend_describe_device(device_info.backend, count, NULL, &info),
          TERN_ERROR_UNAVAILABLE, "no device");
    assert_string_equal(tern_backend_name(0), "cuda");
    assert_null(tern_backend_name(3));
}

TEST(missing_backend_says_what_to_install) {
    int count;
    if (backend_is("cuda") || tern_backend_count_devices("cuda", NULL, &count) == TERN_OK) skip();
    assert_non_null(strstr(tern_last_error(), "libcuda.so.1"));
    assert_true(strstr(tern_last_error(), "install the NVIDIA driver") ||
                strstr(tern_last_error(), "nvidia-smi"));
}

TEST(program_outlives_its_context) {
    for (int i = 0; i < 3; i++) run_small_rope(NULL);
}

TEST(two_devices_work_at_once_and_keep_their_own) {
    int count;
    char name[32];
    OK(tern_backend_count_devices(device_info.backend, NULL, &count));
    snprintf(name, sizeof name, "%s:%d", device_info.backend,
             backend_is("opencl") ? device_info.index : count - 1);
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.backend = name;
    tern_device *other;
    tern_stream *stream;
    OK(tern_device_open(&options, &other));
    OK(tern_stream_create(other, &stream));
    test_context theirs = test_begin(stream);
    tern_rope_args a = small_rope(t), b = small_rope(&theirs);
    OK(tern_rope(t->stream, &a));
    OK(tern_rope(stream, &b));
    expect_small_rope(t, &a);
    expect_small_rope(&theirs, &b);
    REFUSED(tern_rope(stream, &a), "q is on another device");
    test_end(&theirs);
    tern_stream_destroy(stream);
    tern_device_close(other);
}

typedef struct {
    tern_rope_args args;
    tern_status status;
} task;

static void *run_task(void *argument) {
    task *e = argument;
    tern_stream *stream = NULL;
    e->status = *tern_last_error() ? TERN_ERROR_BACKEND : tern_stream_create(device, &stream);
    if (!e->status) e->status = tern_rope(stream, &e->args);
    if (!e->status) e->status = tern_stream_wait(stream);
    tern_stream_destroy(stream);
    return NULL;
}

TEST(new_threads_need_no_set_up_and_have_their_own_errors) {
    task tasks[4];
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) tasks[i].args = small_rope(t);
    OK(tern_rope(t->stream, &tasks[0].args));
    OK(tern_stream_wait(t->stream));
    REFUSED(tern_rope(t->stream, NULL), "NULL");
    int at_once = t->is_tiny ? 1 : 3; /* a simulator runs one kernel at a time */
    for (int i = 1; i <= at_once; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_task, &tasks[i]), 0);
    for (int i = 1; i <= at_once; i++) pthread_join(threads[i], NULL);
    for (int i = 1; i <= at_once; i++) {
        assert_int_equal(tasks[i].status, TERN_OK);
        expect_small_rope(t, &tasks[i].args);
    }
}

/* A race in Oclgrind shows only now and then, as a crash in some later call. */
TEST(preparing_starts_a_thread_on_every_driver_but_oclgrind) {
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.compile_threads = "4", options.cache_limit = "0";
    tern_device *cold;
    tern_stream *stream;
    OK(tern_device_open(&options, &cold));
    OK(tern_stream_create(cold, &stream));
    test_context own = test_begin(stream);
    tern_rope_args args = small_rope(&own);
    OK(tern_stream_set_preparing(stream, true));
    OK(tern_rope(stream, &args));
    assert_int_equal(stream->orders.thread_count, !strstr(device_info.name, "Oclgrind"));
    OK(tern_stream_set_preparing(stream, false));
    OK(tern_rope(stream, &args));
    expect_small_rope(&own, &args);
    test_end(&own);
    tern_stream_destroy(stream);
    tern_device_close(cold);
}

static void note_level(void *levels, int level, const char *line) {
    *(int *)levels |= *line ? 1 << level : 1;
}

TEST(log_goes_to_the_callback_at_the_level_asked) {
    static const struct {
        const char *level;
        int heard;
    } cases[] = {{"", 0},
                 {"error", 1 << TERN_LOG_ERROR},
                 {"INFO", 1 << TERN_LOG_ERROR | 1 << TERN_LOG_INFO}};
    for (int i = 0; i < COUNT(cases); i++) {
        int heard = 0;
        tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
        options.log = cases[i].level, options.log_callback = note_level,
        options.log_context = &heard;
        tern_device *logged;
        OK(tern_device_open(&options, &logged));
        REFUSED(tern_stream_create(logged, NULL), "stream is NULL");
        tern_device_close(logged);
        assert_int_equal(heard, cases[i].heard);
    }
}
