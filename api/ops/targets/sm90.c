/* Hopper: wgmma, fed by TMA from a producer. The rates are fitted on an H100 and an H200. */
#include "api/ops/targets/parts.h"

/* clang-format off */
static const tern_gemm_tiles gemm[] = {
    /* teams: down across ping-pong  m  narrowest widest fused depth stages resident */
    {2, 1, 1,   64,  64, 384, 256,   64, 0, 1},
    {2, 1, 1,  128,  96, 160, 128,   64, 0, 1},
    {3, 1, 1,   64,  96, 192, 192,   64, 0, 1},
    {1, 1, 2,  128,  64, 192, 160,   64, 0, 1},
    {1, 1, 2,   64,  64, 256, 256,   64, 0, 1},
    {1, 1, 1,   64,  32, 192, 192,   64, 0, 1},
    {1, 1, 1,   64,  16,  96,  96,  128, 0, 1},
    {0}};

static const tern_gemm_tiles stepwise_gemm[] = {
    {2, 1, 1,   64,  64, 192, 192,   64, 0, 1},
    {2, 1, 1,   64, 256, 256, 256,   64, 0, 1},
    {2, 1, 1,  128,  96, 128, 128,   64, 0, 1},
    {3, 1, 1,   64,  96, 128, 112,   64, 0, 1},
    {1, 1, 2,   64,  64, 192, 192,   64, 0, 1},
    {1, 1, 1,   64,  16, 128, 128,   64, 0, 1},
    {0}};

static const tern_gemm_tiles packed_gemm[] = {
    {1, 2, 1,  128, 128, 128, 128,  128, 0, 1},
    {1, 2, 1,   96, 128, 128, 128,  128, 0, 1},
    {1, 2, 1,   64, 128, 128, 128,  128, 0, 1},
    {1, 2, 1,  256,  64,  64,  64,  128, 0, 1},
    {1, 2, 1,  192,  64,  64,  64,  128, 0, 1},
    {1, 2, 1,  128,  64,  64,  64,  128, 0, 1},
    {1, 2, 1,   64,  64,  64,  64,  128, 0, 1},
    {1, 2, 1,   32,  64,  64,  64,  128, 0, 1},
    {1, 2, 1,   16,  64,  64,  64,  128, 0, 1},
    {1, 3, 1,  128,  64,  64,  64,  128, 0, 1},
    {1, 3, 1,   64,  64,  64,  64,  128, 0, 1},
    {1, 3, 1,   48,  64,  64,  64,  128, 0, 1},
    {1, 3, 1,   32,  64,  64,  64,  128, 0, 1},
    {1, 3, 1,   16,  64,  64,  64,  128, 0, 1},
    {1, 4, 1,   64,  64,  64,  64,  128, 0, 1},
    {1, 4, 1,   48,  64,  64,  64,  128, 0, 1},
    {1, 4, 1,   32,  64,  64,  64,  128, 0, 1},
    {1, 4, 1,   16,  64,  64,  64,  128, 0, 1},
    {0}};

static const tern_attention_tiles forward[] = {
    /* teams  m columns stages resident widest suits style dq_m */
    {3, 64, 128, 6, 1,  64, 129, TERN_ONLY_PLAIN | TERN_FOR_MANY_JOBS | TERN_FOR_LONG_WALKS, 0},
    {4, 64,  64, 8, 1,  64, 129, TERN_ONLY_PLAIN | TERN_FOR_MANY_JOBS, 0},
    {2, 64, 128, 6, 1, 128,  65, TERN_Q_IN_REGISTERS, 0},
    {2, 64,  64, 6, 1, 256,  65, 0, 0},
    {1, 64, 128, 6, 1, 128,  0, TERN_Q_IN_REGISTERS, 0},
    {1, 64,  64, 6, 1, 256,  0, 0, 0},
    {2, 64,  32, 6, 1, 512, 65, 0, 0},
    {1, 64,  32, 6, 1, 576,  0, 0, 0},
    {0}};

static const tern_attention_tiles backward[] = {
    {2, 64, 128, 4, 1,  64, 512, TERN_ONLY_PLAIN, 64},
    {2, 64,  64, 4, 1, 256, 0, 0, 64},
    {2, 64,  48, 4, 1, 256, 0, 0,  0},
    {2, 64,  32, 4, 1, 256, 0, 0,  0},
    {1, 64,  64, 4, 1, 256, 0, 0,  0},
    {0}};
/* clang-format on */

static const tern_datapath path = {"sm90/tile.h",
                                   &tern_wgmma,
                                   &tern_tma,
                                   &tern_clustered_producer,
                                   128,
                                   gemm,
                                   {1930, 200, 91, 99, 18, 550, 0.31, 77, 0.049, 50, 10300},
                                   forward,
                                   backward,
                                   packed_gemm,
                                   .stepwise_gemm = stepwise_gemm};

static bool runs_on(const tern_chip *chip) {
    return chip->has_tensor_maps && tern_compute_capability(chip) == 90;
}

const tern_target tern_sm90 = {
    .name = "sm90",
    .runs_on = runs_on,
    .language = "sm90/target.h",
    .group_threads = 1024,
    .shared_bytes = 227 << 10,
    .largest_cluster = 16,
    .overlaps_launches = true,
    .datapaths = (const tern_datapath *const[]){&path, &tern_sm80_path, &tern_sm80_f32_path, NULL},
};
