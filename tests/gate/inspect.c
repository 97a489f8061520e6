#include "tests/gate/inspect.h"

#include "tests/gate/cover.h"
#include "tests/gate/drive.h"
#include "tests/gate/floors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tern/tensor.h>

static bool has_tiles_of(const variant *v, tern_dtype dtype) {
    return defined_as(v, "TK_TILE_TYPE") == dtype;
}

static bool includes(const variant *v, const char *file) {
    char mark[64];
    snprintf(mark, sizeof mark, "%s\"\n", file);
    return v->text && strstr(v->text, mark);
}

static const char *find_loop_fault(const chip *c, const variant *v, usage used) {
    bool has_ring = !strcmp(v->entry, "gemm") || !strncmp(v->entry, "attention_", 10);
    if (c->vendor != &amd || !v->is_tuned || !used.has_mma || !has_ring) return NULL;
    if (!used.loop.products) return "its main loop cannot be found";
    /* A packed weight's scales are that size. */
    if (used.loop.narrow_reads && !defined_as(v, "PACKED_KIND"))
        return "its main loop reads shared memory by one or two bytes";
    if (used.loop.early_waits) return "its main loop waits for a tile before the step's products";
    if (used.loop.matrix_percent < floor_of(c, v))
        return "matrix instructions fill less of its main loop than floors.c asks";
    return NULL;
}

/* All the rules for a kernel that compiled. */
static const char *find_fault(const chip *c, const variant *v, usage used) {
    if (used.registers < 0 || used.static_shared_bytes < 0 || used.private_bytes < 0)
        return "the compiler's report cannot be read";
    if (used.is_serialised) return "ptxas serialised its wgmma instructions";
    if (used.exchanges_late && !strcmp(v->entry, EXCHANGE_PROBE))
        return "its lanes exchange inside a branch that only one of them takes";
    if (includes(v, "sm90/target.h") && !includes(v, "helpers.tk") && !used.awaits_launches)
        return "it starts early, and never calls tk_await_launches";
    bool has_unit = includes(v, "wgmma.h") ? used.has_wgmma : used.has_mma;
    /* A staged ring takes an fp8 cache only if it can load it as it lies. */
    bool may_use_fma = includes(v, "portable/target.h") ||
                       (c->vendor == &amd && defined_as(v, "FP8_TYPE") && !v->is_tuned);
    bool only_packs = strstr(v->entry, "pack_weight");
    if (!may_use_fma && !only_packs && !has_unit &&
        (has_tiles_of(v, TERN_F16) || has_tiles_of(v, TERN_BF16)))
        return "it lacks its target's matrix instruction";
    if (has_unit && has_tiles_of(v, TERN_F32)) return "it takes f32 to the matrix unit";
    if (used.static_shared_bytes + v->dynamic_shared_bytes > c->described->limits.shared_bytes)
        return "it needs more shared memory than the chip has";
    const tern_limits *limits = &c->described->limits;
    if (defined_as(v, "TK_RESIDENT_GROUPS") * (v->dynamic_shared_bytes + limits->reserved_bytes) >
        limits->unit_shared_bytes)
        return "it counts on more resident groups than the chip's shared memory holds";
    if (v->is_tuned && !c->may_spill && used.private_bytes)
        return "it is tuned, and spills or has a stack frame";
    return find_loop_fault(c, v, used);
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
    usage used = result ? (usage){0} : c->vendor->read_usage(c->described->arch, &binary);
    *identity =
        tern_hash_bytes((tern_hash){READER_HASH, 0}, binary.compiler, strlen(binary.compiler));
    *identity = tern_hash_bytes(*identity, c->described->arch, strlen(c->described->arch));
    free_binary(&binary);
    if (result) puts(tern_result_message());
    if (result == TERN_RESULT_UNAVAILABLE) return COMPILER_MISSING;

    char entry[] = "probe";
    variant plain = {.entry = entry}, tuned = {.entry = entry, .is_tuned = true};
    variant greedy = {.entry = entry,
                      .dynamic_shared_bytes = c->described->limits.shared_bytes - 1199};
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
    usage used = result ? (usage){0} : c->vendor->read_usage(c->described->arch, &binary);
    const char *fault = result ? tern_result_message() : find_fault(c, v, used);
    if (!fault)
        tern_cache_write(&cache->disk, key, &(tern_logger){0},
                         &(tern_binary){.code = &used, .size = sizeof used});
    if (fault || dump) {
        printf("%s-%d%s: %ld registers, %ld B shared, %ld B private;", v->entry, number,
               v->is_tuned ? " (tuned)" : "", used.registers,
               used.static_shared_bytes + v->dynamic_shared_bytes, used.private_bytes);
        if (used.loop.products)
            printf(" a step of %d instructions, %d of them matrix ones;", used.loop.instructions,
                   used.loop.products);
        if (used.loop.products && !strcmp(c->described->arch, "gfx942"))
            printf(" they fill %d%%;", used.loop.matrix_percent);
        print_defines(v->text);
    }
    if (fault) printf("  FAILED: %s\n%s", fault, !result && binary.log ? binary.log : "");
    bool is_dumped = !dump || dump_files(c, v, &binary, number, dump);
    free_binary(&binary);
    return !fault && is_dumped;
}
