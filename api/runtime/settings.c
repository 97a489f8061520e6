#include "api/runtime/settings.h"

#include "api/core/args.h"
#include "api/runtime/compiling.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ASCII alone: in a Turkish locale, tolower() would spoil "HIP". */
bool tern_normalise(const char *text, char *out, size_t size) {
    for (; text && *text && size > 1; text++) {
        if (strchr(" \t\r\n", *text)) continue;
        *out++ = (char)(*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text);
        size--;
    }
    *out = 0;
    return !text || !*text;
}

/* The place of `text` among `names`; -1 if it is empty, and `count` if it is none of them. */
static int find_word(const char *text, const char *const *names, int count) {
    char word[16];
    if (!tern_normalise(text, word, sizeof word)) return count;
    int i = *word ? 0 : -1;
    while (i >= 0 && i < count && strcmp(word, names[i]) != 0) i++;
    return i;
}

/* A whole number of bytes, or with K, M or G of those. Empty leaves `bytes` as it is. */
static bool read_size(const char *text, uint64_t *bytes) {
    static const char *const units[] = {"k", "m", "g"};
    char word[16];
    if (!tern_normalise(text, word, sizeof word)) return false;
    if (!*word) return true;
    size_t digits = strspn(word, "0123456789");
    int unit = find_word(word + digits, units, TERN_COUNT(units));
    return digits && unit < TERN_COUNT(units) &&
           !__builtin_mul_overflow(strtoull(word, NULL, 10), 1 << 10 * (unit + 1), bytes);
}

/* Each takes a compiler's memory, some hundreds of megabytes, so many cores don't mean as many. */
static int default_threads(void) {
    enum { MOST = 16 };
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) || CPU_COUNT(&cpus) > MOST ? MOST
                                                                               : CPU_COUNT(&cpus);
}

static bool read_threads(const char *text, int *threads) {
    char word[16];
    if (!tern_normalise(text, word, sizeof word) || word[strspn(word, "0123456789")]) return false;
    long long count = *word ? strtoll(word, NULL, 10) : default_threads();
    *threads = count < TERN_MOST_COMPILE_THREADS ? (int)count : TERN_MOST_COMPILE_THREADS;
    return count > 0;
}

/* Empty gives NULL. */
static tern_status find_target(const char *text, const tern_target **found) {
    char word[16], names[128] = "";
    bool fits = tern_normalise(text, word, sizeof word);
    *found = NULL;
    if (fits && !*word) return TERN_OK;
    for (const tern_target *const *t = tern_targets; *t; t++) {
        if (fits && !strcmp(word, (*t)->name)) return *found = *t, TERN_OK;
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
                 t == tern_targets ? ""
                 : t[1]            ? ", "
                                   : " or ",
                 (*t)->name);
    }
    return tern_invalid("the target (TERN_TARGET) is \"%.100s\"; expected %s", text, names);
}

static void default_to(const char **option, const char *variable) {
    if (!*option) *option = secure_getenv(variable);
}

tern_status tern_read_settings(const tern_device_options *options, tern_settings *settings) {
    tern_device_options o = TERN_DEVICE_OPTIONS_INIT;
    if (options) TERN_TAKE_ARGS("options", options, o);
    default_to(&o.backend, "TERN_BACKEND");
    default_to(&o.target, "TERN_TARGET");
    default_to(&o.cache_dir, "TERN_CACHE_DIR");
    default_to(&o.cache_limit, "TERN_CACHE_LIMIT");
    default_to(&o.cuda_path, "TERN_CUDA_PATH");
    default_to(&o.hip_path, "TERN_HIP_PATH");
    default_to(&o.pack_dir, "TERN_PACK_DIR");
    default_to(&o.log, "TERN_LOG");
    default_to(&o.compile_threads, "TERN_COMPILE_THREADS");

    static const char *const levels[] = {"error", "info", "debug"};
    int level = find_word(o.log, levels, TERN_COUNT(levels));
    TERN_REQUIRE(level < TERN_COUNT(levels),
                 "the log level (TERN_LOG) is \"%.100s\"; expected error, info or debug", o.log);
    tern_logger log = {(tern_verbosity)(level + 1), o.log_callback, o.log_context};
    tern_log_errors_to(&log);

    const tern_target *target;
    TERN_TRY(find_target(o.target, &target));
    uint64_t cache_limit = 1 << 30;
    TERN_REQUIRE(
        read_size(o.cache_limit, &cache_limit),
        "the cache's limit (TERN_CACHE_LIMIT) is \"%.100s\"; expected a size such as 500M or 2G",
        o.cache_limit);
    int threads;
    TERN_REQUIRE(read_threads(o.compile_threads, &threads),
                 "the number of threads (TERN_COMPILE_THREADS) is \"%.100s\"; expected 1 or more",
                 o.compile_threads);
    *settings = (tern_settings){o, log, target, cache_limit, threads};
    return TERN_OK;
}

tern_setup tern_setup_for(const tern_backend *backend, const tern_settings *settings) {
    const char *path = backend == &tern_cuda_backend || backend == &tern_absent_cuda_backend
                           ? settings->options.cuda_path
                       : backend == &tern_hip_backend ? settings->options.hip_path
                                                      : NULL;
    return (tern_setup){path, settings->log};
}

tern_status tern_cache_folder(const tern_settings *settings, char **folder) {
    const char *const choices[][2] = {{settings->options.cache_dir, ""},
                                      {secure_getenv("XDG_CACHE_HOME"), "/tern"},
                                      {secure_getenv("HOME"), "/.cache/tern"}};
    for (int i = 0; i < TERN_COUNT(choices); i++) {
        if (!choices[i][0] || !*choices[i][0]) continue;
        if (asprintf(folder, "%s%s", choices[i][0], choices[i][1]) >= 0) return TERN_OK;
        return *folder = NULL, tern_no_host_memory();
    }
    return *folder = NULL, TERN_OK;
}
