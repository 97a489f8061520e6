#include "api/runtime/disk_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define MAGIC "TERNKC1"
enum { LARGEST_BINARY = 1 << 28 };

/* The binary follows. */
typedef struct {
    uint64_t checksum; /* of the rest of the file */
    char magic[8];
    tern_cache_key key;
    uint64_t size;
    char compiler[128];
} header;

tern_cache_key tern_cache_key_of(const char *backend, const tern_chip *chip, tern_source source) {
    const char *const parts[] = {backend, chip->identity, source.entry, source.text};
    XXH128_hash_t hashes[4];
    for (int i = 0; i < 4; i++) hashes[i] = XXH3_128bits(parts[i], strlen(parts[i]));
    XXH128_hash_t all = XXH3_128bits(hashes, sizeof hashes);
    return (tern_cache_key){all.low64, all.high64};
}

static uint64_t checksum_of(const header *h, const void *code) {
    uint64_t seed =
        XXH3_64bits((const char *)h + sizeof h->checksum, sizeof *h - sizeof h->checksum);
    return XXH3_64bits_withSeed(code, h->size, seed);
}

static bool entry_path(char path[PATH_MAX], const char *folder, tern_cache_key key,
                       const char *suffix) {
    return folder && snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 ".kernel%s", folder,
                              key.high, key.low, suffix) < PATH_MAX;
}

static bool read_entry(int file, tern_cache_key key, tern_binary *binary) {
    header h;
    struct stat status;
    if (fstat(file, &status) || read(file, &h, sizeof h) != sizeof h) return false;
    if (memcmp(h.magic, MAGIC, sizeof h.magic) != 0 || h.key.low != key.low ||
        h.key.high != key.high || h.size > LARGEST_BINARY ||
        h.size + sizeof h != (uint64_t)status.st_size)
        return false;
    void *code = calloc(h.size + 1, 1);
    if (!code || read(file, code, h.size) != (ssize_t)h.size ||
        checksum_of(&h, code) != h.checksum) {
        free(code);
        return false;
    }
    *binary = (tern_binary){.code = code, .size = h.size};
    memcpy(binary->compiler, h.compiler, sizeof binary->compiler - 1);
    return true;
}

bool tern_cache_read(const char *folder, tern_cache_key key, const tern_logger *log,
                     tern_binary *binary) {
    char path[PATH_MAX];
    int file =
        entry_path(path, folder, key, "") ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0) return false;
    bool is_sound = read_entry(file, key, binary);
    close(file);
    if (!is_sound) tern_log(log, TERN_SAY_INFO, "ignoring the damaged cache entry %s", path);
    return is_sound;
}

/* Private to the user: the entries are code that will run. */
static void make_folders_of(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
}

/* By rename, so that another process sees the whole entry or none. */
static bool write_entry(char *draft, const char *path, const header *h, const void *code) {
    make_folders_of(draft);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0) return false;
    bool written =
        write(file, h, sizeof *h) == sizeof *h && write(file, code, h->size) == (ssize_t)h->size;
    fchmod(file, 0644); /* so that a copy of the folder serves another user */
    if (!close(file) && written && !rename(draft, path)) return true;
    int reason = errno;
    unlink(draft);
    errno = reason;
    return false;
}

void tern_cache_write(const char *folder, tern_cache_key key, const tern_logger *log,
                      const tern_binary *binary) {
    char path[PATH_MAX], draft[PATH_MAX];
    if (!entry_path(path, folder, key, "") || !entry_path(draft, folder, key, ".XXXXXX")) return;
    header h = {.magic = MAGIC, .key = key, .size = binary->size};
    snprintf(h.compiler, sizeof h.compiler, "%s", binary->compiler);
    h.checksum = checksum_of(&h, binary->code);
    if (!write_entry(draft, path, &h, binary->code))
        tern_log(log, TERN_SAY_INFO, "cannot write %s: %s", path, strerror(errno));
}
