/* AMD's CDNA: MFMA, fed through registers by every thread. The rates are estimates. */
#include "api/ops/targets/parts.h"

#include <string.h>

/* clang-format off */
static const tern_gemm_tiles gemm[] = {
    /* teams: down across ping-pong  m  narrowest widest fused depth stages resident */
    {2, 2, 1,   64,  64,  64,  64,   64, 2, 1},
    {2, 2, 1,   32,  32,  32,  32,   64, 2, 2},
    {1, 4, 1,   16,  16,  16,  16,   64, 2, 2},
    {0}};

static const tern_gemm_tiles packed_gemm[] = {
    {1, 4, 1,   64,  32,  32,  32,  128, 1, 2},
    {1, 4, 1,   16,  16,  16,  16,  128, 2, 2},
    {0}};

static const tern_attention_tiles forward[] = {
    /* teams  m columns stages resident widest suits style dq_m */
    {4, 32,  64, 2, 1, 128, 65, 0, 0},
    {4, 16,  32, 2, 1, 256, 17, 0, 0},
    {1, 16,  32, 2, 2, 256,  0, 0, 0},
    {4, 16,  64, 2, 1, 576,  0, TERN_IN_PARTS, 0},
    {0}};

static const tern_attention_tiles backward[] = {
    {4, 16,  32, 1, 1, 256, 0, 0,  0},
    {4, 16,  32, 2, 1, 512, 0, TERN_IN_PARTS, 0},
    {4, 16,  32, 2, 1,  64, 0, 0, 16},
    {0}};
/* clang-format on */

static const tern_datapath path = {"cdna/tile.h",
                                   &tern_mfma,
                                   &tern_through_registers,
                                   &tern_lockstep,
                                   64,
                                   gemm,
                                   {512, 64, 32, 32, 12, 1000, 0, 200, 0.12, 500, 10000},
                                   forward,
                                   backward,
                                   .packed_gemm = packed_gemm};

/* CDNA 2 and later: the first generation lacks the bf16 products. */
static bool runs_on(const tern_chip *chip) {
    return !strncmp(chip->arch, "gfx90a", 6) || !strncmp(chip->arch, "gfx94", 5) ||
           !strncmp(chip->arch, "gfx95", 5);
}

const tern_target tern_cdna = {
    .name = "cdna",
    .runs_on = runs_on,
    .language = "cdna/target.h",
    .group_threads = 1024,
    .shared_bytes = 64 << 10,
    .datapaths = (const tern_datapath *const[]){&path, &tern_portable_path, NULL},
};
