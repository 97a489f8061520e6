/* AMD's RDNA 3 and 4: WMMA, fed through registers by every thread. A multiprocessor is a pair of
 * compute units. The rates are estimates. */
#include "api/ops/targets/parts.h"

/* clang-format off */
static const tern_gemm_tiles gemm[] = {
    /* teams: down across ping-pong  m  narrowest widest fused depth stages resident */
    {4, 2, 1,   64,  64,  64,   0,   32, 2, 2}, /* RDNA 3's operands leave no registers for this */
    {2, 4, 1,   64,  32,  32,  32,   32, 2, 3},
    {2, 2, 1,   32,  32,  32,  32,   64, 2, 4},
    {1, 4, 1,   16,  32,  32,  32,   64, 1, 4},
    {1, 2, 1,   16,  32,  32,  32,   64, 1, 8},
    {0}};

static const tern_gemm_tiles packed_gemm[] = {
    {1, 8, 1,   64,  16,  16,  16,  128, 1, 3},
    {1, 4, 1,   32,  16,  16,  16,  128, 1, 4},
    {0}};

static const tern_attention_tiles forward[] = {
    /* teams  m columns stages resident widest suits style dq_m */
    {8, 16,  64, 2, 2,  96, 65, TERN_Q_IN_REGISTERS, 0},
    {8, 16,  32, 2, 2, 128, 65, TERN_Q_IN_REGISTERS, 0},
    {4, 16,  32, 2, 4, 128, 17, TERN_Q_IN_REGISTERS, 0},
    {2, 16,  32, 1, 8, 128,  0, 0, 0},
    {4, 16,  32, 1, 2, 256,  0, 0, 0},
    {4, 16,  32, 2, 2, 576,  0, TERN_IN_PARTS, 0},
    {0}};

static const tern_attention_tiles backward[] = {
    {4, 16,  32, 2, 3,  64, 0, 0, 16},
    {4, 16,  32, 2, 3,  96, 0, 0,  0},
    {8, 16,  32, 2, 2, 128, 0, TERN_VALUES_IN_REGISTERS, 0},
    {4, 16,  32, 2, 2, 128, 0, 0,  0},
    {4, 16,  32, 2, 2, 512, 0, TERN_IN_PARTS, 0},
    {0}};
/* clang-format on */

static const tern_matrix_unit wmma3 = {TERN_ON_WAVES(32), .result_registers = 64};
static const tern_matrix_unit wmma4 = {TERN_ON_WAVES(32), .result_registers = 64,
                                       .takes_fp8 = true};

/* clang-format off */
#define PATH(unit, gemm, products) \
    {"rdna/tile.h", &(unit), &tern_into_registers, &tern_staged, 32, gemm, \
     {products, 128, 64, 32, 8, 1000, 0, 100, 0.06, 500, 10000}, forward, backward, \
     .packed_gemm = packed_gemm}
/* clang-format on */
static const tern_datapath path3 = PATH(wmma3, gemm + 1, 512), path4 = PATH(wmma4, gemm, 1024);

/* gfx125x has other instructions. */
static bool is_fourth(const tern_chip *chip) { return tern_is_of(chip, "gfx120"); }
static bool is_third(const tern_chip *chip) {
    return tern_is_of(chip, "gfx110") || tern_is_of(chip, "gfx115");
}

const tern_target tern_rdna4 = {
    .name = "rdna4",
    .runs_on = is_fourth,
    .language = "rdna/target.h",
    .group_threads = 1024,
    .shared_bytes = 64 << 10,
    .datapaths = (const tern_datapath *const[]){&path4, &tern_portable_path, NULL},
};

const tern_target tern_rdna3 = {
    .name = "rdna3",
    .runs_on = is_third,
    .language = "rdna/target.h",
    .group_threads = 1024,
    .shared_bytes = 64 << 10,
    .datapaths = (const tern_datapath *const[]){&path3, &tern_portable_path, NULL},
};
