#include "tests/gate/inspect.h"

#include "tests/gate/cover.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tern/tensor.h>

static bool has_tiles_of(const variant *v, tern_dtype dtype) {
    char line[32];
    snprintf(line, sizeof line, "#define TK_TILE_TYPE %d\n", dtype);
    return v->text && strstr(v->text, line);
}

static bool includes(const variant *v, const char *file) {
    char mark[64];
    snprintf(mark, sizeof mark, "%s\"\n", file);
    return v->text && strstr(v->text, mark);
}

static long resident_groups(const variant *v) {
    static const char line[] = "#define TK_RESIDENT_GROUPS ";
    const char *found = v->text ? strstr(v->text, line) : NULL;
    return found ? strtol(found + strlen(line), NULL, 10) : 0;
}

/* All the rules for a kernel that compiled. */
static const char *find_fault(const chip *c, const variant *v, usage used) {
    if (used.registers < 0 || used.static_shared_bytes < 0 || used.private_bytes < 0)
        return "the compiler's report cannot be read";
    if (used.is_serialised) return "ptxas serialised its wgmma instructions";
    if (includes(v, "sm90/target.h") && !includes(v, "helpers.tk") && !used.awaits_launches)
        return "it starts early, and never calls tk_await_launches";
    bool has_unit = includes(v, "wgmma.h") ? used.has_wgmma : used.has_mma;
    if (!includes(v, "portable/target.h") && !has_unit &&
        (has_tiles_of(v, TERN_F16) || has_tiles_of(v, TERN_BF16)))
        return "it lacks its target's matrix instruction";
    if (has_unit && has_tiles_of(v, TERN_F32)) return "it takes f32 to the matrix unit";
    if (used.static_shared_bytes + v->dynamic_shared_bytes > c->described->limits.shared_bytes)
        return "it needs more shared memory than the chip has";
    const tern_limits *limits = &c->described->limits;
    if (resident_groups(v) * (v->dynamic_shared_bytes + limits->reserved_bytes) >
        limits->unit_shared_bytes)
        return "it counts on more resident groups than the chip's shared memory holds";
    if (v->is_tuned && !c->may_spill && used.private_bytes)
        return "it is tuned, and spills or has a stack frame";
    return NULL;
}

static void free_binary(tern_binary *binary) {
    free(binary->code);
    free(binary->log);
}

compiler_state probe_compiler(const chip *c, tern_hash *identity) {
    static const char text[] = "extern \"C\" __attribute__((global)) void probe(int *x, int n) {\n"
                               "    static __attribute__((shared)) volatile int common[300];\n"
                               "    volatile int own[500];\n"
                               "    common[x[0]] = own[x[1]] = n;\n"
                               "    x[2] = common[x[3]] + own[x[4]];\n"
                               "}\n";
    tern_binary binary = {0};
    tern_result result =
        c->vendor->compile(c->described->arch, (tern_source){"probe", text, false}, &binary);
    usage used = result ? (usage){0} : c->vendor->read_usage(&binary);
    *identity =
        tern_hash_bytes((tern_hash){READER_HASH, 0}, binary.compiler, strlen(binary.compiler));
    *identity = tern_hash_bytes(*identity, c->described->arch, strlen(c->described->arch));
    free_binary(&binary);
    if (result) puts(tern_result_message());
    if (result == TERN_RESULT_UNAVAILABLE) return COMPILER_MISSING;

    variant plain = {0}, tuned = {.is_tuned = true};
    variant greedy = {.dynamic_shared_bytes = c->described->limits.shared_bytes - 1199};
    if (!find_fault(c, &plain, used) && (c->may_spill || find_fault(c, &tuned, used)) &&
        find_fault(c, &greedy, used))
        return COMPILER_WORKS;
    puts("the gate misjudges a kernel with a stack frame and 1200 bytes of shared memory");
    return COMPILER_MISREAD;
}

/* As " NAME=value ...". */
static void print_defines(const char *text) {
    for (const char *line = text, *end = text + defines_length(text); line < end;) {
        const char *name = line + strlen("#define "), *value = strchr(name, ' ') + 1;
        line = strchr(value, '\n') + 1;
        printf(" %.*s=%.*s", (int)(value - 1 - name), name, (int)(line - 1 - value), value);
    }
    putchar('\n');
}

static bool write_file(const char *stem, const char *extension, const void *bytes, size_t size) {
    char path[4200];
    snprintf(path, sizeof path, "%s.%s", stem, extension);
    FILE *file = fopen(path, "wb");
    bool ok = file && fwrite(bytes, 1, size, file) == size;
    if (file && fclose(file)) ok = false;
    if (!ok) perror(path);
    return ok;
}

static bool dump_files(const chip *c, const variant *v, const tern_binary *binary, int number,
                       const char *folder) {
    char stem[4096];
    snprintf(stem, sizeof stem, "%s/%s-%s-%d", folder, c->described->arch, v->entry, number);
    return write_file(stem, "txt", v->text, strlen(v->text)) &&
           (!binary->code || write_file(stem, c->vendor->extension, binary->code, binary->size));
}

/* The cache keeps what a kernel uses, so the rules are always today's. */
static bool has_passed(const chip *c, const variant *v, const tern_disk_cache *cache,
                       tern_hash key) {
    tern_binary entry = {0};
    bool passes = tern_cache_read(cache, key, &(tern_logger){0}, &entry) &&
                  entry.size == sizeof(usage) && !find_fault(c, v, *(usage *)entry.code);
    free(entry.code);
    return passes;
}

bool inspect(const chip *c, const variant *v, int number, const char *dump,
             const gate_cache *cache) {
    tern_hash key = tern_hash_bytes(cache->compiler, v->text, strlen(v->text));
    if (!dump && has_passed(c, v, &cache->disk, key)) return true;
    tern_binary binary = {0};
    tern_result result = c->vendor->compile(
        c->described->arch, (tern_source){v->entry, v->text, v->divides_roughly}, &binary);
    usage used = result ? (usage){0} : c->vendor->read_usage(&binary);
    const char *fault = result ? tern_result_message() : find_fault(c, v, used);
    if (!fault)
        tern_cache_write(&cache->disk, key, &(tern_logger){0},
                         &(tern_binary){.code = &used, .size = sizeof used});
    if (fault || dump) {
        printf("%s-%d%s: %ld registers, %ld B shared, %ld B private;", v->entry, number,
               v->is_tuned ? " (tuned)" : "", used.registers,
               used.static_shared_bytes + v->dynamic_shared_bytes, used.private_bytes);
        print_defines(v->text);
    }
    if (fault) printf("  FAILED: %s\n%s", fault, !result && binary.log ? binary.log : "");
    bool is_dumped = !dump || dump_files(c, v, &binary, number, dump);
    free_binary(&binary);
    return !fault && is_dumped;
}
