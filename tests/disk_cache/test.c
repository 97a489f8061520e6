/* The disk cache on a folder that is full, read-only, open to others or over its limit, and shared
 * with processes that get killed. tests/suite/runtime/cache.c has it under a device. */
#include "api/runtime/disk_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

enum { HEADER = 168, CODE = 832, ENTRY = HEADER + CODE, NOBODY = 65534, SKIPPED = 77 };

static char folder[32], said[512];
static tern_disk_cache cache;

static void remember(void *unused, int level, const char *line) {
    (void)unused, (void)level;
    snprintf(said, sizeof said, "%s", line);
}

static const tern_logger logger = {TERN_SAY_INFO, remember, NULL};

/* Once `room` bytes have been written, the disk is full or the process is killed. */
static size_t room;
static bool is_killed_there;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
ssize_t __real_write(int file, const void *bytes, size_t size);

ssize_t __wrap_write(int file, const void *bytes, size_t size) {
    if (!room && is_killed_there) raise(SIGKILL);
    if (!room) return errno = ENOSPC, -1;
    if (size > room) size = room;
    room -= size;
    return __real_write(file, bytes, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void put(int number) {
    char code[CODE];
    memset(code, number, sizeof code);
    tern_cache_write(&cache, (tern_cache_key){(uint64_t)number, 0}, &logger,
                     &(tern_binary){.code = code, .size = sizeof code});
}

/* What is found must be what was put. */
static bool has(int number) {
    tern_binary binary;
    if (!tern_cache_read(&cache, (tern_cache_key){(uint64_t)number, 0}, &logger, &binary))
        return false;
    char code[CODE];
    memset(code, number, sizeof code);
    assert_int_equal(binary.size, CODE);
    assert_memory_equal(binary.code, code, CODE);
    free(binary.code);
    return true;
}

static const char *path_of(int number) {
    static char path[96];
    snprintf(path, sizeof path, "%s/%032x.kernel", folder, number);
    return path;
}

static void age(const char *path, time_t seconds) {
    struct timespec then = {time(NULL) - seconds, 0};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}

/* Counts the folder's files, and makes them `seconds` old if that isn't 0. */
static size_t age_files(time_t seconds) {
    char pattern[64];
    glob_t files = {0};
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    glob(pattern, 0, NULL, &files);
    size_t count = files.gl_pathc;
    for (size_t i = 0; seconds && i < count; i++) age(files.gl_pathv[i], seconds);
    globfree(&files);
    return count;
}

static size_t file_count(void) { return age_files(0); }

static void expect_said(const char *words) {
    if (!strstr(said, words)) fail_msg("the log has \"%s\"; expected \"%s\"", said, words);
    *said = 0;
}

static int status_of(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static int set_up(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/tern-cache-XXXXXX");
    cache = (tern_disk_cache){mkdtemp(folder), 1 << 20, NULL};
    room = SIZE_MAX, is_killed_there = false, *said = 0;
    return !cache.folder;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state) {
    (void)state;
    return chmod(folder, 0700) || nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

#define TEST(name) static void name(__attribute__((unused)) void **state)

TEST(the_entries_used_longest_ago_go_at_the_limit) {
    cache.limit = (uint64_t)3 * ENTRY;
    for (int i = 1; i <= 3; i++) put(i), age(path_of(i), 100 - i);
    assert_int_equal(file_count(), 3);
    assert_true(has(1));
    put(4);
    assert_int_equal(file_count(), 3);
    assert_true(has(1) && !has(2) && has(3) && has(4));
    cache.limit = ENTRY;
    age_files(100);
    put(5);
    assert_int_equal(file_count(), 1);
    assert_true(has(5));
}

TEST(trimming_leaves_other_files_alone) {
    const char *const names[] = {"notes.kernel", "0123456789abcdef0123456789abcdef.kernels",
                                 "0123456789abcdef0123456789abcdef.txt"};
    for (int i = 0; i < 3; i++) {
        char path[96];
        snprintf(path, sizeof path, "%s/%s", folder, names[i]);
        assert_int_equal(close(creat(path, 0600)) || truncate(path, (off_t)9 * ENTRY), 0);
    }
    age_files(1000000);
    cache.limit = ENTRY;
    put(1);
    assert_true(has(1));
    assert_int_equal(file_count(), 4);
}

TEST(an_entry_over_the_limit_is_not_written_and_0_is_no_cache) {
    cache.limit = ENTRY - 1;
    put(1);
    assert_int_equal(file_count(), 0);
    cache.limit = ENTRY;
    put(1);
    cache.limit = 0;
    put(2);
    assert_false(has(1));
    assert_int_equal(file_count(), 1);
}

TEST(a_full_disk_leaves_nothing_behind_and_spoils_nothing) {
    put(1);
    for (size_t bytes = 0; bytes < ENTRY; bytes += 37)
        for (int number = 1; number <= 2; number++) {
            room = bytes;
            put(number);
            expect_said(strerror(ENOSPC));
            assert_true(has(1) && !has(2));
            assert_int_equal(file_count(), 1);
        }
    room = ENTRY;
    put(2);
    assert_true(has(2));
}

TEST(a_limit_on_file_sizes_kills_nobody) {
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){ENTRY - 1, ENTRY - 1});
        put(1);
        _exit(0);
    }
    assert_int_equal(status_of(child), 0);
    assert_int_equal(file_count(), 0);
}

TEST(a_read_only_folder_is_still_read) {
    put(1);
    assert_int_equal(chmod(folder, 0555) || chmod(path_of(1), 0444), 0);
    pid_t child = fork();
    if (!child) {
        if (!geteuid() && setuid(NOBODY)) _exit(SKIPPED); /* root may write anywhere */
        put(2);
        _exit(!(strstr(said, strerror(EACCES)) && has(1) && !has(2)));
    }
    int status = status_of(child);
    if (status == SKIPPED) skip();
    assert_int_equal(status, 0);
}

TEST(a_folder_that_others_can_write_is_neither_read_nor_written) {
    put(1);
    const mode_t modes[] = {0720, 0702, 01777};
    for (int i = 0; i < 3; i++) {
        assert_int_equal(chmod(folder, modes[i]), 0);
        assert_false(has(1));
        put(2);
        expect_said("other users can write");
        assert_int_equal(file_count(), 1);
    }
    assert_int_equal(chmod(folder, 0755), 0);
    assert_true(has(1));
}

TEST(an_entry_that_others_can_write_is_replaced) {
    mode_t before = umask(0);
    put(1);
    assert_int_equal(chmod(path_of(1), 0664), 0);
    assert_false(has(1));
    expect_said("other users can write");
    put(1);
    assert_true(has(1));
    umask(before);
}

TEST(what_another_user_owns_is_ignored) {
    put(1), put(2);
    if (geteuid() || chown(path_of(1), NOBODY, NOBODY)) skip();
    assert_true(!has(1) && has(2));
    assert_int_equal(chown(folder, NOBODY, NOBODY), 0);
    assert_false(has(2));
}

TEST(new_folders_are_private_whatever_the_umask) {
    char deeper[64];
    snprintf(deeper, sizeof deeper, "%s/a/b", folder);
    cache.folder = deeper;
    mode_t before = umask(0);
    put(1);
    umask(before);
    assert_true(has(1));
}

TEST(a_pipe_in_an_entrys_place_blocks_nobody) {
    assert_int_equal(mkfifo(path_of(1), 0600), 0);
    assert_false(has(1));
    put(1);
    assert_true(has(1));
}

TEST(a_killed_writer_spoils_nothing_and_its_draft_goes_later) {
    put(1);
    size_t drafts = 0;
    for (size_t bytes = 0; bytes < ENTRY; bytes += HEADER / 2)
        for (int number = 1; number <= 2; number++, drafts++) {
            pid_t child = fork();
            if (!child) {
                room = bytes, is_killed_there = true;
                put(number);
                _exit(0);
            }
            assert_int_equal(status_of(child), -SIGKILL);
            assert_true(has(1) && !has(2));
        }
    put(2); /* for all that it knows, they are still being written */
    assert_int_equal(file_count(), 2 + drafts);
    age_files(4000);
    put(3);
    assert_int_equal(file_count(), 3);
    assert_true(has(1) && has(2) && has(3));
}

TEST(processes_write_read_and_trim_at_once) {
    enum { PROCESSES = 8, KEPT = 4 };
    cache.limit = (uint64_t)KEPT * ENTRY;
    pid_t children[PROCESSES];
    for (int i = 0; i < PROCESSES; i++) {
        children[i] = fork();
        if (children[i]) continue;
        for (int round = 0; round < 200; round++)
            if (!has((round + i) % 7)) put((round + i) % 7);
        _exit(*said != 0); /* no entry was seen half written, and no write failed */
    }
    for (int i = 0; i < PROCESSES; i++) assert_int_equal(status_of(children[i]), 0);
    put(9);
    assert_in_range(file_count(), 1, KEPT);
}

TEST(any_one_bit_changes_about_half_of_a_hash) {
    unsigned char bytes[40] = {0};
    tern_hash plain = tern_hash_bytes((tern_hash){0}, bytes, sizeof bytes);
    for (size_t bit = 0; bit < 8 * sizeof bytes; bit++) {
        bytes[bit / 8] = 1 << bit % 8;
        tern_hash other = tern_hash_bytes((tern_hash){0}, bytes, sizeof bytes);
        assert_in_range(__builtin_popcountll(other.low ^ plain.low) +
                            __builtin_popcountll(other.high ^ plain.high),
                        40, 88);
        bytes[bit / 8] = 0;
    }
    assert_int_not_equal(tern_hash_bytes((tern_hash){0}, bytes, sizeof bytes - 1).low, plain.low);
}

#define ON_A_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_A_NEW_FOLDER(the_entries_used_longest_ago_go_at_the_limit),
        ON_A_NEW_FOLDER(trimming_leaves_other_files_alone),
        cmocka_unit_test(any_one_bit_changes_about_half_of_a_hash),
        ON_A_NEW_FOLDER(an_entry_over_the_limit_is_not_written_and_0_is_no_cache),
        ON_A_NEW_FOLDER(a_full_disk_leaves_nothing_behind_and_spoils_nothing),
        ON_A_NEW_FOLDER(a_limit_on_file_sizes_kills_nobody),
        ON_A_NEW_FOLDER(a_read_only_folder_is_still_read),
        ON_A_NEW_FOLDER(a_folder_that_others_can_write_is_neither_read_nor_written),
        ON_A_NEW_FOLDER(an_entry_that_others_can_write_is_replaced),
        ON_A_NEW_FOLDER(what_another_user_owns_is_ignored),
        ON_A_NEW_FOLDER(new_folders_are_private_whatever_the_umask),
        ON_A_NEW_FOLDER(a_pipe_in_an_entrys_place_blocks_nobody),
        ON_A_NEW_FOLDER(a_killed_writer_spoils_nothing_and_its_draft_goes_later),
        ON_A_NEW_FOLDER(processes_write_read_and_trim_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
