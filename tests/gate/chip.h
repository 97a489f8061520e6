/* The chips that the gate compiles for, and how each vendor's compiler is driven and read. */
#ifndef TERN_TESTS_GATE_CHIP_H
#define TERN_TESTS_GATE_CHIP_H

#include "backends/backend.h"

/* What a compiled kernel needs. A field is negative if the compiler's report doesn't give it. */
typedef struct {
    long registers;
    long static_shared_bytes;
    long private_bytes;      /* of memory for each thread: spills and the stack frame */
    bool has_mma, has_wgmma; /* the first is mma.sync or MFMA */
    bool awaits_launches;    /* as sm90 does it */
    bool is_serialised;      /* ptxas has put waits between wgmma instructions */
} usage;

typedef struct {
    const char *backend, *extension;
    tern_result (*compile)(const char *arch, tern_source source, tern_binary *binary);
    usage (*read_usage)(const tern_binary *binary);
} vendor;

extern const vendor nvidia, amd;

/* Whether some instruction word of an ELF binary, taken every `step` bytes, is `opcode` under
 * `mask`. */
bool has_instruction(const tern_binary *binary, size_t step, uint32_t mask, uint32_t opcode);

typedef struct {
    const tern_chip *described;
    const vendor *vendor;
    const char *target; /* as TERN_TARGET, or "" for its best */
    bool may_spill;     /* nothing has been tuned for it */
} chip;

#endif
