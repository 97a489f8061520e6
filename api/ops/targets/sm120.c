/* The RTX 50's way, which any NVIDIA chip from Hopper on can run: mma.sync, fed by TMA from a
 * producer, in 99 KiB. Attention's backward needs more for all but small heads, and then takes
 * sm80's path. The rates are estimates. */
#include "api/ops/targets/parts.h"

/* clang-format off */
static const tern_gemm_tiles gemm[] = {
    /* teams: down across ping-pong  m  narrowest widest fused depth stages resident */
    {1, 2, 1,  256,  64,  64,  64,   32, 3, 1},
    {1, 2, 1,  128,  64,  64,  64,   32, 5, 1},
    {1, 2, 1,  128,  64,  64,  64,   64, 2, 1},
    {1, 2, 1,   64,  32,  64,  64,   64, 3, 1},
    {1, 1, 1,   64,  32,  64,  64,   64, 5, 1},
    {0}};

static const tern_gemm_tiles packed_gemm[] = {
    {1, 2, 1,   64, 128, 128, 128,  128, 2, 1},
    {1, 2, 1,   32,  64,  64,  64,  128, 3, 1},
    {1, 2, 1,   16,  64,  64,  64,  128, 4, 1},
    {0}};

static const tern_attention_tiles forward[] = {
    /* teams  m columns stages resident widest suits style dq_m */
    {2, 128,  64, 6, 1,  64, 129, 0, 0},
    {2,  64,  64, 6, 1, 128,  65, 0, 0},
    {1,  64,  64, 6, 1, 128,   0, 0, 0},
    {0}};

static const tern_attention_tiles backward[] = {
    {2,  64,  64, 3, 1,  32,   0, 0, 64},
    {0}};
/* clang-format on */

static const tern_datapath path = {"sm120/tile.h",
                                   &tern_fp8_mma,
                                   &tern_tma,
                                   &tern_producer,
                                   128,
                                   gemm,
                                   {1300, 90, 87, 64, 18, 550, 0.37, 30, 0.1, 100, 10300},
                                   forward,
                                   backward,
                                   .packed_gemm = packed_gemm};

static bool runs_on(const tern_chip *chip) { return chip->has_tensor_maps; }

const tern_target tern_sm120 = {
    .name = "sm120",
    .runs_on = runs_on,
    .language = "sm90/target.h",
    .group_threads = 1024,
    .shared_bytes = 99 << 10,
    .unit_shared_bytes = 100 << 10,
    .is_for_small_chips = true,
    .overlaps_launches = true,
    .datapaths = (const tern_datapath *const[]){&path, &tern_sm80_path, &tern_sm80_f32_path, NULL},
};
