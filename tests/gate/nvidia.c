/* NVRTC, whose log holds the report of ptxas. */
#include "backends/cuda/nvrtc.h"
#include "tests/gate/chip.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static tern_result compile(const char *arch, tern_source source, tern_binary *binary) {
    tern_setup setup = {.library_path = getenv("TERN_CUDA_PATH")};
    return tern_nvrtc_compile(&setup, INT_MAX, arch, source, binary);
}

/* The largest N in any "N `unit`", since each function that isn't inlined has lines of its own. */
static long largest(const char *log, const char *unit, long if_absent) {
    long most = if_absent;
    for (const char *at = strstr(log, unit); at; at = strstr(at + 1, unit)) {
        const char *digits = at;
        while (digits > log && isdigit((unsigned char)digits[-1])) digits--;
        long number = digits < at ? strtol(digits, NULL, 10) : if_absent;
        if (number > most) most = number;
    }
    return most;
}

static usage read_usage(const char *arch, const tern_binary *binary) {
    (void)arch;
    enum { HMMA = 0x23c, QMMA = 0x27a, HGMMA = 0x1f0, QGMMA = 0x1f3, ACQBULK = 0x82e }; /* Q: fp8 */
    const char *log = binary->log ? binary->log : "";
    return (usage){.registers = largest(log, " registers", -1),
                   .static_shared_bytes = largest(log, " bytes smem", 0),
                   .private_bytes = largest(log, " bytes stack frame", -1), /* holds the spills */
                   .has_mma = has_instruction(binary, 16, 0xfff, HMMA) ||
                              has_instruction(binary, 16, 0xfff, QMMA),
                   .has_wgmma = has_instruction(binary, 16, 0x1ff, HGMMA) ||
                                has_instruction(binary, 16, 0x1ff, QGMMA),
                   .awaits_launches = has_instruction(binary, 16, 0xfff, ACQBULK),
                   .is_serialised = strstr(log, "(C75") != NULL};
}

const vendor nvidia = {"cuda", "cubin", compile, read_usage};
