#include "api/runtime/disk_cache.h"

#include "api/runtime/cache_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define MAGIC "TERNKC2"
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
    tern_hash key = {0};
    for (int i = 0; i < 4; i++) key = tern_hash_bytes(key, parts[i], strlen(parts[i]));
    return key;
}

static uint64_t checksum_of(const header *h, const void *code) {
    tern_hash of_header = tern_hash_bytes((tern_hash){0}, (const char *)h + sizeof h->checksum,
                                          sizeof *h - sizeof h->checksum);
    return tern_hash_bytes(of_header, code, h->size).low;
}

typedef struct {
    char text[80];
} file_name;

static file_name name_of(const tern_disk_cache *cache, tern_cache_key key) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 "%s", key.high, key.low,
             cache->suffix ? cache->suffix : TERN_ENTRY_SUFFIX);
    return name;
}

/* Processes in different containers may have one number, so the time goes in too. */
static file_name draft_name_of(file_name name) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strlen(name.text);
    snprintf(name.text + length, sizeof name.text - length, ".%d-%ld", (int)getpid(), now.tv_nsec);
    return name;
}

/* NULL, or what is wrong with the entry. */
static const char *read_entry(int file, tern_cache_key key, tern_binary *binary) {
    static const char damaged[] = "it is damaged";
    header h;
    struct stat status;
    if (fstat(file, &status) || !S_ISREG(status.st_mode)) return "it is not a file";
    if (!tern_is_private(&status)) return "other users can write to it";
    if (read(file, &h, sizeof h) != sizeof h || memcmp(h.magic, MAGIC, sizeof h.magic) != 0 ||
        h.key.low != key.low || h.key.high != key.high || h.size > LARGEST_BINARY ||
        h.size + sizeof h != (uint64_t)status.st_size)
        return damaged;
    void *code = calloc(h.size + 1, 1);
    if (!code) return "there is no memory for it";
    if (read(file, code, h.size) != (ssize_t)h.size || checksum_of(&h, code) != h.checksum) {
        free(code);
        return damaged;
    }
    *binary = (tern_binary){.code = code, .size = h.size};
    memcpy(binary->compiler, h.compiler, sizeof binary->compiler - 1);
    return NULL;
}

static bool is_on(const tern_disk_cache *cache) { return cache->folder && cache->limit; }

bool tern_cache_read(const tern_disk_cache *cache, tern_cache_key key, const tern_logger *log,
                     tern_binary *binary) {
    int folder = is_on(cache) ? tern_open_cache_folder(cache->folder) : -1;
    if (folder < 0) return false;
    file_name name = name_of(cache, key);
    int file = openat(folder, name.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(folder);
    if (file < 0) return false;
    const char *fault = read_entry(file, key, binary);
    if (fault)
        tern_log(log, cache->suffix ? TERN_SAY_ERROR : TERN_SAY_INFO, "ignoring %s/%s: %s",
                 cache->folder, name.text, fault);
    else
        futimens(file, NULL); /* its use, which many file systems wouldn't record */
    close(file);
    return !fault;
}

static bool write_all(int file, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(file, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

/* By rename, so that another process sees the whole entry or none. Returns 0 or an errno. */
static int write_entry(int folder, file_name name, const header *h, const void *code) {
    file_name draft = draft_name_of(name);
    int file = openat(folder, draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0) return errno;
    int fault = write_all(file, h, sizeof *h) && write_all(file, code, h->size) ? 0 : errno;
    if (close(file) && !fault) fault = errno;
    if (!fault && renameat(folder, draft.text, folder, name.text)) fault = errno;
    if (fault) unlinkat(folder, draft.text, 0);
    return fault;
}

/* A write past the process's limit would kill it. */
static bool fits(const tern_disk_cache *cache, const header *h) {
    struct rlimit file_size;
    uint64_t size = sizeof *h + h->size;
    return h->size <= LARGEST_BINARY && size <= cache->limit &&
           !getrlimit(RLIMIT_FSIZE, &file_size) && size <= file_size.rlim_cur;
}

int tern_cache_write(const tern_disk_cache *cache, tern_cache_key key, const tern_logger *log,
                     const tern_binary *binary) {
    if (!is_on(cache)) return 0;
    int folder = tern_make_cache_folder(cache->folder, 0700, log);
    if (folder < 0) return EACCES;
    header h = {.magic = MAGIC, .key = key, .size = binary->size};
    snprintf(h.compiler, sizeof h.compiler, "%s", binary->compiler);
    h.checksum = checksum_of(&h, binary->code);
    int fault =
        fits(cache, &h) ? write_entry(folder, name_of(cache, key), &h, binary->code) : EFBIG;
    tern_trim_cache_folder(folder, cache->limit);
    close(folder);
    if (fault)
        tern_log(log, TERN_SAY_INFO, "cannot write to the cache %s: %s", cache->folder,
                 strerror(fault));
    return fault;
}
