/* The input is the name of another file in the cache's folder, a line feed, and an entry. The entry
 * is read as it is, then with a true checksum, which no fuzzer could guess, and then with a true
 * size too. Each time it must be taken if, and only if, it is as docs/runtime.md lays it out. */
#include "api/runtime/disk_cache.h"
#include "tests/fuzz/harness.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAGIC_AT = 8, KEY_AT = 16, SIZE_AT = 32, COMPILER_AT = 40, BINARY_AT = 168 };

#define KEY_BYTES "kkkkkkkkKKKKKKKK"
#define ENTRY "4b4b4b4b4b4b4b4b6b6b6b6b6b6b6b6b.kernel"
static const tern_cache_key key = {0x6b6b6b6b6b6b6b6b, 0x4b4b4b4b4b4b4b4b};
static const tern_logger silence;

static uint64_t checksum_of(span entry) {
    tern_hash fields =
        tern_hash_bytes((tern_hash){0}, entry.bytes + MAGIC_AT, BINARY_AT - MAGIC_AT);
    return tern_hash_bytes(fields, entry.bytes + BINARY_AT, entry.size - BINARY_AT).low;
}

static bool holds(const char *field, uint64_t value) {
    return !memcmp(field, &value, sizeof value);
}
static void set(char *field, uint64_t value) { memcpy(field, &value, sizeof value); }

static bool is_sound(span entry) {
    return entry.size >= BINARY_AT && holds(entry.bytes, checksum_of(entry)) &&
           !memcmp(entry.bytes + MAGIC_AT, "TERNKC2", KEY_AT - MAGIC_AT) &&
           !memcmp(entry.bytes + KEY_AT, KEY_BYTES, SIZE_AT - KEY_AT) &&
           holds(entry.bytes + SIZE_AT, entry.size - BINARY_AT);
}

static void expect_binary(span entry, const tern_binary *binary) {
    EXPECT(binary->size == entry.size - BINARY_AT && !binary->log);
    EXPECT(!memcmp(binary->code, entry.bytes + BINARY_AT, binary->size));
    EXPECT(!((const char *)binary->code)[binary->size]); /* it may be source */
    EXPECT(strlen(binary->compiler) < sizeof binary->compiler);
    EXPECT(!strncmp(binary->compiler, entry.bytes + COMPILER_AT, sizeof binary->compiler - 1));
}

/* What is read is written again, and must come out the same. */
static void try_entry(span entry) {
    tern_disk_cache cache = {".", UINT64_MAX, NULL};
    tern_binary binary = {0};
    put_file(ENTRY, &entry, 1);
    EXPECT(!chmod(ENTRY, 0600));
    EXPECT(tern_cache_read(&cache, key, &silence, &binary) == is_sound(entry));
    EXPECT(is_sound(entry) == (binary.code != NULL));
    if (!binary.code) return;
    expect_binary(entry, &binary);
    EXPECT(!unlink(ENTRY));
    tern_cache_write(&cache, key, &silence, &binary);
    span written = get_file(ENTRY);
    EXPECT(is_sound(written));
    expect_binary(written, &binary);
    free(written.bytes);
    free(binary.code);
}

#define FOUR(text) text text text text
#define ANY_ENTRY FOUR(FOUR("[0-9a-f][0-9a-f]")) ".kernel"

/* A cache with no room removes an old file only if it has an entry's name, or a draft's. */
static void try_name(const char *name) {
    put_file(name, &(span){"old", 3}, 1);
    EXPECT(!utimensat(AT_FDCWD, name, (struct timespec[2]){{0}}, 0));
    tern_cache_write(&(tern_disk_cache){".", 1, NULL}, key, &silence, &(tern_binary){.code = ""});
    bool is_ours = !fnmatch(ANY_ENTRY, name, 0) || !fnmatch(ANY_ENTRY ".*", name, 0);
    EXPECT(is_ours == (access(name, F_OK) != 0));
}

void try_input(span input) {
    const char *name = cut(&input, "\n").bytes;
    try_entry(input);
    if (input.size >= BINARY_AT) {
        set(input.bytes, checksum_of(input));
        try_entry(input);
        set(input.bytes + SIZE_AT, input.size - BINARY_AT);
        set(input.bytes, checksum_of(input));
        try_entry(input);
    }
    if (name[strspn(name, ".")] && !strchr(name, '/') && strlen(name) <= NAME_MAX) try_name(name);
    empty_folder();
}
