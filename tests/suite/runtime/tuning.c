/* Saved schedules. The calls here are only planned. */
#include "api/ops/gemm/gemm.h"
#include "api/runtime/stream.h"
#include "tests/suite/suite.h"

#include <glob.h>
#include <unistd.h>

typedef struct {
    char folder[64];
    int complaints;
    tern_device_options options;
    tern_stream *stream;
} place;

static void count_complaints(void *p, int level, const char *line) {
    ((place *)p)->complaints += level == TERN_LOG_ERROR && strstr(line, ".tuning: it is damaged");
}

static void reopen(place *p) {
    tern_stream_destroy(p->stream);
    tern_device *device;
    OK(tern_device_open(&p->options, &device));
    OK(tern_stream_create(device, &p->stream));
    tern_device_close(device);
}

static void begin(place *p) {
    *p = (place){.folder = "/tmp/tern-tuning-XXXXXX", .options = TERN_DEVICE_OPTIONS_INIT};
    assert_non_null(mkdtemp(p->folder));
    p->options.cache_dir = p->folder, p->options.cache_limit = "1M", p->options.log = "error";
    p->options.log_callback = count_complaints, p->options.log_context = p;
    reopen(p);
}

/* The one file that the folder has. Free it. */
static char *saved_file(const place *p) {
    char pattern[80];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/*", p->folder);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    char *path = strdup(found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void end(place *p) {
    tern_stream_destroy(p->stream);
    char *path = saved_file(p);
    unlink(path), free(path);
    assert_int_equal(rmdir(p->folder), 0);
}

/* A hash of the kernels and their groups, for a square product. */
static uint64_t schedule_of(const place *p, int64_t side, int rank) {
    tern_tensor t[3];
    for (int i = 0; i < 3; i++)
        OK(tern_tensor_create(p->stream->device, TERN_BF16, 2, (int64_t[]){side, side}, &t[i]));
    tern_gemm_args args = TERN_GEMM_ARGS_INIT;
    args.a = &t[0], args.b = &t[1], args.out = &t[2];
    tern_plan *plan = &p->stream->plan;
    OK(tern_stream_set_candidate(p->stream, rank));
    plan->count = 0;
    OK(tern_add_gemm(plan, &args));
    tern_hash hash = {0};
    for (const tern_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        const tern_variant *v = &step->launch.variant;
        hash = tern_hash_bytes(hash, v->defines, (size_t)v->count * sizeof *v->defines);
        hash = tern_hash_bytes(hash, &step->launch.groups, sizeof step->launch.groups);
    }
    for (int i = 0; i < 3; i++) tern_buffer_destroy(t[i].buffer);
    return hash.low;
}

static uint64_t save(const place *p, int64_t side, int rank) {
    uint64_t schedule = schedule_of(p, side, rank);
    OK(tern_stream_save_candidate(p->stream));
    return schedule;
}

TEST(saved_schedule_serves_its_shape_on_devices_that_open_later) {
    place p;
    begin(&p);
    uint64_t own = schedule_of(&p, 512, 0), other = schedule_of(&p, 768, 0);
    assert_int_equal(tern_stream_save_candidate(p.stream), TERN_ERROR_INVALID_ARGUMENT);
    uint64_t saved = save(&p, 512, 2), second = save(&p, 640, 2);
    assert_int_not_equal(saved, own);
    assert_int_equal(schedule_of(&p, 512, 0), own);
    reopen(&p);
    assert_int_equal(schedule_of(&p, 512, 0), saved);
    assert_int_equal(schedule_of(&p, 768, 0), other);
    assert_int_equal(save(&p, 512, 1), own);
    reopen(&p);
    assert_int_equal(schedule_of(&p, 512, 0), own);
    assert_int_equal(schedule_of(&p, 640, 0), second);
    end(&p);
}

TEST(damaged_tuning_is_ignored_with_a_log_line) {
    place p;
    begin(&p);
    uint64_t own = schedule_of(&p, 512, 0);
    save(&p, 512, 2);
    char *path = saved_file(&p);
    FILE *file = fopen(path, "r+b");
    assert_true(file && !fseek(file, -8, SEEK_END) && fputc(3, file) == 3 && !fclose(file));
    free(path);
    reopen(&p);
    assert_int_equal(p.complaints, 1);
    assert_int_equal(schedule_of(&p, 512, 0), own);
    end(&p);
}
