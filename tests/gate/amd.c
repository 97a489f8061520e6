/* hipRTC, whose code object describes its kernel in a MessagePack note. */
#include "backends/hip/hiprtc.h"
#include "tests/gate/chip.h"

#include <stdlib.h>
#include <string.h>

static tern_result compile(const char *arch, tern_source source, tern_binary *binary) {
    tern_setup setup = {.library_path = getenv("TERN_HIP_PATH")};
    return tern_hiprtc_compile(&setup, arch, source, binary);
}

/* A small number is its own tag. Larger ones follow theirs, in 1, 2 or 4 bytes, big end first. */
static long read_number(const unsigned char *tag) {
    enum { LAST_SMALL = 0x7f, UINT8 = 0xcc, UINT32 = 0xce };
    if (*tag <= LAST_SMALL) return *tag;
    if (*tag < UINT8 || *tag > UINT32) return -1;
    long number = 0;
    for (int i = 1; i <= 1 << (*tag - UINT8); i++) number = number << 8 | tag[i];
    return number;
}

/* A value follows its key. A source with several kernels has several. */
static long largest(const tern_binary *binary, const char *key) {
    const unsigned char *at = binary->code, *end = at + binary->size;
    long most = -1;
    while ((at = memmem(at, (size_t)(end - at), key, strlen(key)))) {
        at += strlen(key);
        long number = end - at > 4 ? read_number(at) : -1;
        if (number > most) most = number;
    }
    return most;
}

/* Scalar registers spill into vector ones, which costs no memory traffic and isn't counted. The
 * compiler may still keep a few words of frame for them, which no instruction touches. */
static long private_bytes(const tern_binary *binary) {
    enum { MOST_KEPT = 20 };
    long bytes = largest(binary, ".private_segment_fixed_size");
    bool is_for_scalars = bytes <= MOST_KEPT && largest(binary, ".sgpr_spill_count") > 0 &&
                          !largest(binary, ".vgpr_spill_count");
    bool is_touched = has_instruction(binary, 4, 0xfc00c000, 0xdc004000) /* scratch_* */ ||
                      has_instruction(binary, 4, 0xfe000000, 0xe0000000); /* buffer_* */
    return is_for_scalars && !is_touched ? 0 : bytes;
}

static usage read_usage(const tern_binary *binary) {
    /* v_mfma_f32_16x16x16 in f16, and in bf16 on gfx90a and on gfx942; and 16x16x4 in f32. */
    static const uint32_t mfmas[] = {0xd3cd0000, 0xd3e70000, 0xd3e10000, 0xd3c50000};
    bool has_mma = false;
    for (int i = 0; i < 4; i++) has_mma |= has_instruction(binary, 4, 0xffff0000, mfmas[i]);
    return (usage){.has_mma = has_mma,
                   .registers = largest(binary, ".vgpr_count"),
                   .static_shared_bytes = largest(binary, ".group_segment_fixed_size"),
                   .private_bytes = private_bytes(binary)};
}

const vendor amd = {"hip", "hsaco", compile, read_usage};
