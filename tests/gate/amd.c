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
static long private_bytes(const tern_binary *binary, bool is_touched) {
    enum { MOST_KEPT = 20 };
    long bytes = largest(binary, ".private_segment_fixed_size");
    bool is_for_scalars = bytes <= MOST_KEPT && largest(binary, ".sgpr_spill_count") > 0 &&
                          !largest(binary, ".vgpr_spill_count");
    return is_for_scalars && !is_touched ? 0 : bytes;
}

static usage read_usage(const char *arch, const tern_binary *binary) {
    listing code = disassemble(arch, binary);
    bool has_mma = false, touches_frame = false, has_masked = false, exchanges_late = false;
    for (const instruction *i = code.at; i < code.at + code.count; i++) {
        has_mma = has_mma || is_product(i);
        touches_frame |= !strncmp(i->text, "scratch_", 8) || !strncmp(i->text, "buffer_load", 11);
        has_masked |= strstr(i->text, "_saveexec_") || !strncmp(i->text, "v_cmpx_", 7);
        exchanges_late |= has_masked && !strncmp(i->text, "v_permlanex16", 13);
    }
    usage used = {.has_mma = has_mma,
                  .exchanges_late = exchanges_late,
                  .registers = code.count ? largest(binary, ".vgpr_count") : -1,
                  .static_shared_bytes = largest(binary, ".group_segment_fixed_size"),
                  .private_bytes = private_bytes(binary, touches_frame),
                  .loop = has_mma ? read_main_loop(code) : (main_loop){0}};
    free(code.at);
    return used;
}

const vendor amd = {"hip", "hsaco", compile, read_usage};
