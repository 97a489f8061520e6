/* AMD's CDNA: MFMA, fed through registers by every thread. The three generations differ in fp8 and
 * in speed, and only the last has over 64 KiB. The rates are estimates. */
#include "api/ops/targets/parts.h"

/* clang-format off */
static const tern_gemm_tiles gemm[] = {
    /* teams: down across ping-pong  m  narrowest widest fused depth stages resident */
    {4, 2, 1,   64, 128, 128, 128,   64, 2, 1},
    {4, 2, 1,   64, 128, 128, 128,   64, 1, 1},
    {2, 2, 1,   64,  64,  64,  64,   64, 1, 2},
    {2, 2, 1,   32,  32,  32,  32,   64, 2, 2},
    {1, 4, 1,   16,  32,  32,  32,   64, 1, 3},
    {1, 2, 1,   16,  32,  32,  32,  128, 1, 3},
    {0}};

static const tern_gemm_tiles packed_gemm[] = {
    {1, 8, 1,  128,  32,  32,  32,  128, 1, 1},
    {1, 4, 1,   64,  32,  32,  32,  128, 1, 2},
    {1, 4, 1,   32,  16,  16,  16,  128, 1, 4},
    {0}};

static const tern_attention_tiles forward[] = {
    /* teams  m columns stages resident widest suits style dq_m */
    {4, 32, 128, 2, 2,  64, 65, TERN_Q_IN_REGISTERS | TERN_ONLY_PLAIN, 0},
    {4, 32,  64, 2, 2, 128, 65, TERN_Q_IN_REGISTERS, 0},
    {4, 16,  32, 2, 2, 256, 17, TERN_Q_IN_REGISTERS, 0},
    {1, 16,  32, 1, 8, 256,  0, TERN_Q_IN_REGISTERS, 0},
    {4, 16,  32, 1, 1, 576,  0, TERN_Q_IN_REGISTERS, 0},
    {0}};

static const tern_attention_tiles backward[] = {
    {8, 16,  64, 2, 1,  64, 0, TERN_VALUES_IN_REGISTERS, 16},
    {8, 16,  32, 2, 1, 128, 0, TERN_VALUES_IN_REGISTERS, 16},
    {4, 16,  32, 1, 1, 256, 0, 0, 16},
    {4, 16,  32, 2, 1, 512, 0, TERN_IN_PARTS, 0},
    {0}};
/* clang-format on */

static const tern_matrix_unit mfma = {TERN_ON_WAVES(64), .result_registers = 128,
                                      .is_slow_at_f16 = true};
static const tern_matrix_unit mfma3 = {TERN_ON_WAVES(64), .result_registers = 128,
                                       .takes_fp8 = true, .lacks_e5m2 = true};
static const tern_matrix_unit mfma4 = {TERN_ON_WAVES(64), .result_registers = 128,
                                       .takes_fp8 = true};

/* clang-format off */
#define PATH(unit, products, memory) \
    {"cdna/tile.h", &(unit), &tern_into_registers, &tern_staged, 64, gemm, \
     {products, 64, 64, 32, memory, 1000, 0, 250, 0.06, 500, 10000}, forward, backward, \
     .packed_gemm = packed_gemm}
/* clang-format on */
static const tern_datapath path = PATH(mfma, 512, 8), path3 = PATH(mfma3, 1024, 8),
                           path4 = PATH(mfma4, 2048, 12);

static bool is_fourth(const tern_chip *chip) { return tern_is_of(chip, "gfx95"); }
static bool is_third(const tern_chip *chip) { return tern_is_of(chip, "gfx94"); }

/* The first generation lacks the bf16 products. */
static bool is_second_or_later(const tern_chip *chip) {
    return tern_is_of(chip, "gfx90a") || is_third(chip) || is_fourth(chip);
}

const tern_target tern_cdna4 = {
    .name = "cdna4",
    .runs_on = is_fourth,
    .language = "cdna/target.h",
    .group_threads = 1024,
    .shared_bytes = 160 << 10,
    .cache_units = 32,
    .datapaths = (const tern_datapath *const[]){&path4, &tern_portable_path, NULL},
};

const tern_target tern_cdna3 = {
    .name = "cdna3",
    .runs_on = is_third,
    .language = "cdna/target.h",
    .group_threads = 1024,
    .shared_bytes = 64 << 10,
    .cache_units = 38,
    .datapaths = (const tern_datapath *const[]){&path3, &tern_portable_path, NULL},
};

const tern_target tern_cdna = {
    .name = "cdna",
    .runs_on = is_second_or_later,
    .language = "cdna/target.h",
    .group_threads = 1024,
    .shared_bytes = 64 << 10,
    .datapaths = (const tern_datapath *const[]){&path, &tern_portable_path, NULL},
};
