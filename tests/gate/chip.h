/* The chips that the gate compiles for, and how each vendor's compiler is driven and read. */
#ifndef TERN_TESTS_GATE_CHIP_H
#define TERN_TESTS_GATE_CHIP_H

#include "tests/gate/loop.h"

/* What a compiled kernel needs. A field is negative if the compiler's report doesn't give it. */
typedef struct {
    long registers;
    long static_shared_bytes;
    long private_bytes;      /* of memory for each thread: spills and the stack frame */
    bool has_mma, has_wgmma; /* the first is mma.sync, MFMA or WMMA */
    bool awaits_launches;    /* as sm90 does it */
    bool is_serialised;      /* ptxas has put waits between wgmma instructions */
    bool exchanges_late; /* on RDNA: between the halves of a wave, after some lanes were turned off
                          */
    main_loop loop;      /* only AMD's is read */
} usage;

typedef struct {
    const char *backend, *extension;
    tern_result (*compile)(const char *arch, tern_source source, tern_binary *binary);
    usage (*read_usage)(const char *arch, const tern_binary *binary);
} vendor;

extern const vendor nvidia, amd;

typedef struct {
    const char *bytes;
    size_t size;
} machine_code;

/* Of an ELF binary's sections that hold code. Past the last, `bytes` is NULL. */
machine_code code_section(const tern_binary *binary, int number);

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
