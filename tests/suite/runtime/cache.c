/* The disk cache, in this process and shared with others. */
#include "api/runtime/disk_cache.h"
#include "api/runtime/settings.h"
#include "tests/suite/suite.h"

#include <glob.h>
#include <locale.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    char folder[64];
    int compiles;
    tern_device_options options;
    glob_t entries;
} cache;

static void count_compiles(void *c, int level, const char *line) {
    ((cache *)c)->compiles += level == TERN_LOG_INFO && !strncmp(line, "compiled", 8);
}

static void open_cache(cache *c) {
    *c = (cache){.folder = "/tmp/tern-cache-XXXXXX", .options = TERN_DEVICE_OPTIONS_INIT};
    assert_non_null(mkdtemp(c->folder));
    c->options.cache_dir = c->folder, c->options.log = "info";
    c->options.log_callback = count_compiles, c->options.log_context = c;
}

static size_t list_entries(cache *c) {
    char pattern[80];
    snprintf(pattern, sizeof pattern, "%s/*", c->folder);
    globfree(&c->entries);
    glob(pattern, 0, NULL, &c->entries);
    return c->entries.gl_pathc;
}

static void remove_cache(cache *c) {
    for (size_t i = list_entries(c); i-- > 0;) unlink(c->entries.gl_pathv[i]);
    globfree(&c->entries);
    assert_int_equal(rmdir(c->folder), 0);
}

static int compiles_to_run(cache *c) {
    c->compiles = 0;
    run_small_rope(&c->options);
    return c->compiles;
}

TEST(cache_serves_the_next_run_and_survives_damage) {
    cache c;
    open_cache(&c);
    assert_int_equal(compiles_to_run(&c), 1);
    assert_int_equal(compiles_to_run(&c), 0);
    assert_int_equal(list_entries(&c), 1);
    const char *entry = c.entries.gl_pathv[0];
    for (int halves = 0; halves <= 2; halves++) { /* cut to nothing, cut to half, one bit flipped */
        struct stat status;
        assert_int_equal(stat(entry, &status), 0);
        assert_int_equal(truncate(entry, status.st_size * halves / 2), 0);
        if (halves == 2) {
            FILE *file = fopen(entry, "r+b");
            fseek(file, -9, SEEK_END);
            int byte = fgetc(file);
            fseek(file, -9, SEEK_END);
            fputc(byte ^ 1, file);
            fclose(file);
        }
        assert_int_equal(compiles_to_run(&c), 1);
        assert_int_equal(compiles_to_run(&c), 0);
    }
    remove_cache(&c);
}

TEST(cache_remembers_the_compiler) {
    cache c;
    open_cache(&c);
    char names[2][128];
    for (int i = 0; i < 2; i++) {
        tern_device *own;
        tern_kernel *kernel;
        tern_kernel_options kernel_options = TERN_KERNEL_OPTIONS_INIT;
        kernel_options.source = "TK_KERNEL a() {}", kernel_options.entry = "a";
        OK(tern_device_open(&c.options, &own));
        assert_string_equal(tern_device_compiler(own), "");
        OK(tern_kernel_create(own, &kernel_options, &kernel));
        snprintf(names[i], sizeof names[i], "%s", tern_device_compiler(own));
        tern_kernel_destroy(kernel);
        tern_device_close(own);
    }
    assert_true(*names[0]);
    assert_string_equal(names[1], names[0]);
    remove_cache(&c);
}

TEST(cache_that_cannot_be_written_costs_a_compile) {
    cache c;
    open_cache(&c);
    c.options.cache_dir = "/dev/null/tern";
    assert_int_equal(compiles_to_run(&c), 1);
    remove_cache(&c);
}

TEST(cache_limit_is_a_size_with_an_optional_unit) {
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {{"", 1 << 30},
                 {"0", 0},
                 {"999", 999},
                 {"2k", 2048},
                 {" 500 M\n", 500 << 20},
                 {"64G", (uint64_t)64 << 30}};
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    tern_settings settings;
    for (int i = 0; i < COUNT(sizes); i++) {
        options.cache_limit = sizes[i].text;
        OK(tern_read_settings(&options, &settings));
        assert_int_equal(settings.cache_limit, sizes[i].bytes);
    }
    const char *const wrong[] = {
        "-1", "1.5G", "G", "1T", "1GG", "99999999999999G", "99999999999999999999"};
    for (int i = 0; i < COUNT(wrong); i++) {
        tern_device *own;
        options.cache_limit = wrong[i];
        REFUSED(tern_device_open(&options, &own), "TERN_CACHE_LIMIT");
    }
    cache c;
    open_cache(&c);
    c.options.cache_limit = "0";
    assert_int_equal(compiles_to_run(&c), 1);
    assert_int_equal(list_entries(&c), 0);
    remove_cache(&c);
}

TEST(cache_keys_differ_by_backend_chip_entry_and_source) {
    tern_chip chip = {.identity = "-arch=sm_80"}, other_chip = {.identity = "-arch=sm_86"};
    tern_cache_key keys[] = {
        tern_cache_key_of("cuda", &chip, (tern_source){"a", "bc", false}),
        tern_cache_key_of("hip", &chip, (tern_source){"a", "bc", false}),
        tern_cache_key_of("cuda", &other_chip, (tern_source){"a", "bc", false}),
        tern_cache_key_of("cuda", &chip, (tern_source){"ab", "c", false}),
        tern_cache_key_of("cuda", &chip, (tern_source){"a", "bd", false})};
    for (int i = 0; i < COUNT(keys); i++)
        for (int j = 0; j < i; j++) assert_memory_not_equal(&keys[i], &keys[j], sizeof *keys);
}

TEST(cache_gets_an_entry_for_each_option_and_source) {
    cache c;
    open_cache(&c);
    tern_device *own;
    OK(tern_device_open(&c.options, &own));
    static const struct {
        const char *source;
        int threads;
        size_t entries;
    } steps[] = {{"TK_KERNEL a() {}", 1, 1},
                 {"TK_KERNEL a() {}", 1, 1},
                 {"TK_KERNEL a() {}", 4, 2},
                 {"TK_KERNEL a() {;}", 4, 3}};
    for (int i = 0; i < COUNT(steps); i++) {
        tern_kernel_options kernel_options = {
            sizeof kernel_options, steps[i].source, "a", NULL, steps[i].threads, 0, NULL};
        tern_kernel *kernel;
        OK(tern_kernel_create(own, &kernel_options, &kernel));
        tern_kernel_destroy(kernel);
        assert_int_equal(list_entries(&c), steps[i].entries);
    }
    assert_int_equal(c.compiles, 3);
    tern_device_close(own);
    remove_cache(&c);
}

TEST(decimal_commas_change_nothing) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) skip();
    cache c;
    open_cache(&c);
    assert_int_equal(compiles_to_run(&c), 1);
    setlocale(LC_ALL, "C");
    assert_int_equal(compiles_to_run(&c), 0);
    remove_cache(&c);
}

static bool succeeds(pid_t child) {
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

/* A fresh process runs small_rope with `role` as its cache. If that is "fork", its child does. */
int run_as_child(const char *role) {
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    pid_t child = 0;
    if (strcmp(role, "fork") != 0)
        options.cache_dir = role;
    else
        child = fork();
    if (child) return !succeeds(child);
    run_small_rope(&options);
    return 0;
}

/* As it was at the start: some ICD loaders cut OCL_ICD_FILENAMES up in place. */
static char *first_environment[1024];

__attribute__((constructor)) static void copy_environment(void) {
    for (int i = 0; environ[i] && i < COUNT(first_environment) - 1; i++)
        first_environment[i] = strdup(environ[i]);
}

static pid_t spawn(char *role) {
    pid_t child;
    assert_int_equal(posix_spawn(&child, "/proc/self/exe", NULL, NULL,
                                 (char *[]){"tern-tests", "--child", role, NULL},
                                 first_environment),
                     0);
    return child;
}

TEST(cache_is_shared_by_eight_processes) {
    if (t->is_tiny) skip();
    cache c;
    open_cache(&c);
    pid_t children[8];
    for (int i = 0; i < 8; i++) children[i] = spawn(c.folder);
    for (int i = 0; i < 8; i++) assert_true(succeeds(children[i]));
    assert_int_equal(list_entries(&c), 1);
    assert_int_equal(compiles_to_run(&c), 0);
    remove_cache(&c);
}

TEST(fork_works_before_any_call_and_fails_promptly_after) {
    if (t->is_tiny) skip();
    assert_true(succeeds(spawn("fork")));
    tern_rope_args args = small_rope(t);
    OK(tern_rope(t->stream, &args));
    pid_t child = fork();
    if (!child) {
        alarm(10);
        tern_device *opened;
        bool refused = tern_rope(t->stream, &args) == TERN_ERROR_UNAVAILABLE &&
                       tern_device_open(NULL, &opened) == TERN_ERROR_UNAVAILABLE;
        tern_stream_destroy(t->stream);
        _exit(!refused || !strstr(tern_last_error(), "forked"));
    }
    assert_true(succeeds(child));
    expect_small_rope(t, &args);
}
