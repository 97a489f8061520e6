#include "api/runtime/tuning.h"

#include "api/runtime/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANK = 1000 };

/* Ranks are those of this version's planners. */
static tern_cache_key key_of(const char *backend, const tern_chip *chip) {
    char text[512];
    snprintf(text, sizeof text, "%s|%s|%s|%s|%s|%d|%d", tern_version(), backend, chip->name,
             chip->arch, chip->limits.target->name, chip->limits.units, chip->limits.shared_bytes);
    return tern_hash_bytes((tern_hash){0}, text, strlen(text));
}

static tern_disk_cache beside(const tern_disk_cache *cache) {
    return (tern_disk_cache){cache->folder, cache->limit, ".tuning"};
}

static int by_problem(const void *first, const void *second) {
    uint64_t a = ((const tern_choice *)first)->problem, b = ((const tern_choice *)second)->problem;
    return (a > b) - (a < b);
}

static tern_choice *find(const tern_tuning *tuning, uint64_t problem) {
    tern_choice key = {problem, 0};
    return tuning->count ? bsearch(&key, tuning->choices, tuning->count, sizeof key, by_problem)
                         : NULL;
}

int tern_tuned_rank(const tern_tuning *tuning, uint64_t problem) {
    const tern_choice *found = find(tuning, problem);
    return found && found->rank <= MOST_RANK ? (int)found->rank : 0;
}

tern_tuning tern_read_tuning(const tern_disk_cache *cache, const char *backend,
                             const tern_chip *chip, const tern_logger *log) {
    tern_disk_cache files = beside(cache);
    tern_binary file;
    if (!tern_cache_read(&files, key_of(backend, chip), log, &file)) return (tern_tuning){0};
    tern_tuning tuning = {file.code, file.size / sizeof(tern_choice)};
    tern_log(log, TERN_SAY_INFO, "found %zu tuned schedules for %s", tuning.count, chip->name);
    return tuning;
}

tern_status tern_save_choices(const tern_disk_cache *cache, const char *backend,
                              const tern_chip *chip, const tern_logger *log,
                              const uint64_t *problems, int count, int rank) {
    TERN_REQUIRE(cache->folder && cache->limit,
                 "the kernel cache is off, and tuning is kept there");
    TERN_REQUIRE(rank <= MOST_RANK, "the rank is %d; expected at most %d", rank, MOST_RANK);
    tern_tuning old = tern_read_tuning(cache, backend, chip, log);
    tern_choice *all = malloc((old.count + (size_t)count) * sizeof *all);
    if (!all) return free(old.choices), tern_no_host_memory();
    size_t kept = 0;
    for (int i = 0; i < count; i++) {
        tern_choice *earlier = find(&old, problems[i]);
        if (earlier) earlier->rank = 0;
        if (rank > 1) all[kept++] = (tern_choice){problems[i], (uint64_t)rank};
    }
    for (size_t i = 0; i < old.count; i++)
        if (old.choices[i].rank) all[kept++] = old.choices[i];
    qsort(all, kept, sizeof *all, by_problem);

    tern_disk_cache files = beside(cache);
    tern_binary file = {.code = all, .size = kept * sizeof *all};
    snprintf(file.compiler, sizeof file.compiler, "Tern %s on %.100s", tern_version(), chip->name);
    int fault = tern_cache_write(&files, key_of(backend, chip), log, &file);
    free(all), free(old.choices);
    TERN_REQUIRE(!fault, "cannot write to %s: %s", cache->folder, strerror(fault));
    return TERN_OK;
}
