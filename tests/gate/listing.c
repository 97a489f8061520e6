#include "tests/gate/listing.h"

#include "backends/hip/rocm.h"
#include "tests/gate/chip.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t handle;
} disassembler;

typedef uint64_t read_callback(uint64_t from, char *to, uint64_t size, void *data);
typedef void text_callback(const char *text, void *data);
typedef void target_callback(uint64_t address, void *data);

/* clang-format off */
#define FUNCTIONS(X) \
    X(create, int, amd_comgr_create_disassembly_info, \
      (const char *, read_callback *, text_callback *, target_callback *, disassembler *)) \
    X(step, int, amd_comgr_disassemble_instruction, (disassembler, uint64_t, void *, uint64_t *)) \
    X(destroy, int, amd_comgr_destroy_disassembly_info, (disassembler))
/* clang-format on */

typedef struct {
    FUNCTIONS(TERN_DECLARE_FUNCTION)
} comgr;

static tern_result load(comgr *api) {
    tern_library opened, *library = &opened;
    tern_setup setup = {.library_path = getenv("TERN_HIP_PATH")};
    TERN_TRY(tern_rocm_open("libamd_comgr.so.3", "libamd_comgr.so.2", &setup, library));
    FUNCTIONS(TERN_BIND_FUNCTION)
    return tern_library_check(library);
}

typedef struct {
    machine_code code;
    instruction *current;
} reader;

static uint64_t read_code(uint64_t from, char *to, uint64_t size, void *data) {
    machine_code code = ((reader *)data)->code;
    if (size > code.size - from) size = code.size - from;
    memcpy(to, code.bytes + from, size);
    return size;
}

static void keep_text(const char *text, void *data) {
    instruction *i = ((reader *)data)->current;
    snprintf(i->text, sizeof i->text, "%s", text + strspn(text, " \t"));
}

static void keep_target(uint64_t address, void *data) {
    ((reader *)data)->current->target = (long)address;
}

listing disassemble(const char *arch, const tern_binary *binary) {
    static comgr api;
    char isa[128];
    snprintf(isa, sizeof isa, "amdgcn-amd-amdhsa--%s", arch);
    disassembler tool;
    if ((!api.destroy && load(&api)) || api.create(isa, read_code, keep_text, keep_target, &tool))
        return (listing){0};

    reader r = {code_section(binary, 0), NULL};
    listing l = {calloc(r.code.size / 4 + 1, sizeof *l.at), 0};
    long *numbers = calloc(r.code.size / 4 + 1, sizeof *numbers); /* by address */
    for (uint64_t at = 0, size; l.at && numbers && at < r.code.size; at += size) {
        numbers[at / 4] = l.count;
        r.current = &l.at[l.count++], r.current->target = -1;
        if (api.step(tool, at, &r, &size)) size = 4; /* padding */
    }
    for (instruction *i = l.at; i < l.at + l.count; i++)
        i->target = (size_t)i->target < r.code.size ? numbers[i->target / 4] : -1;
    free(numbers);
    api.destroy(tool);
    return l;
}
