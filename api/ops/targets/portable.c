/* Any device: fused multiply-adds, fed through registers by every thread. The other targets take
 * its tiles for f32. A GPU's rates are fitted on an H100. */
#include "api/ops/targets/parts.h"

/* clang-format off */
const tern_gemm_tiles tern_fma_gemm[] = {
    /* teams: down across ping-pong  m  narrowest widest fused depth stages resident */
    {2, 2, 1,   32,  64,  64,  64,   16, 2, 3},
    {2, 2, 1,   32,  32,  32,  32,   16, 2, 0},
    {1, 2, 1,   16,  32,  32,  32,   32, 2, 0},
    {1, 1, 1,   16,  32,  32,  32,   32, 2, 0},
    {0}};

static const tern_gemm_tiles packed_gemm[] = {
    {1, 2, 1,   32,  32,  32,  32,  128, 1, 0},
    {1, 1, 1,   32,  64,  64,  64,  128, 1, 0},
    {0}};

const tern_attention_tiles tern_fma_forward[] = {
    /* teams  m columns stages resident widest suits style dq_m */
    {4, 16,  32, 2, 2, 128, 17, 0, 0},
    {4, 16,  32, 1, 2, 576, 17, TERN_IN_PARTS, 0},
    {1, 16,  32, 2, 4, 576,  0, TERN_IN_PARTS, 0},
    {0}};

const tern_attention_tiles tern_fma_backward[] = {
    {4, 16,  32, 2, 1, 128, 0, 0, 16},
    {4, 16,  32, 1, 2, 576, 0, TERN_IN_PARTS, 0},
    {1, 16,  32, 2, 4, 576, 0, TERN_IN_PARTS, 0},
    {0}};
/* clang-format on */

const tern_datapath tern_portable_path = {"portable/gpu.h",
                                          &tern_gpu_fma,
                                          &tern_through_registers,
                                          &tern_lockstep,
                                          32,
                                          tern_fma_gemm,
                                          TERN_FMA_RATES,
                                          tern_fma_forward,
                                          tern_fma_backward,
                                          .packed_gemm = packed_gemm};

/* clang-format off */
static const tern_gemm_tiles cpu_gemm[] = {
    /* teams: down across ping-pong  m  narrowest widest fused depth stages resident */
    {1, 1, 1,  128, 128, 128, 128,   32, 1, 0},
    {1, 1, 1,   64,  64,  64,  64,   64, 1, 0},
    {1, 1, 1,    8,  32,  32,  32,  128, 1, 0},
    {0}};

static const tern_gemm_tiles cpu_packed_gemm[] = {
    {1, 1, 1,   32,  64,  64,  64,  128, 1, 0},
    {0}};

static const tern_attention_tiles cpu_forward[] = {
    /* teams  m columns stages resident widest suits style dq_m */
    {1, 32,  32, 1, 1, 256,  9, 0, 0},
    {1, 64,  32, 1, 1, 576,  9, TERN_IN_PARTS, 0},
    {1,  8,  32, 2, 1, 576,  0, TERN_IN_PARTS, 0},
    {0}};

static const tern_attention_tiles cpu_backward[] = {
    {1, 32,  32, 1, 1, 576, 0, TERN_IN_PARTS, 0},
    {1, 16,  32, 1, 1,  32, 0, 0, 32},
    {0}};
/* clang-format on */

static const tern_datapath cpu_path = {"portable/cpu.h",
                                       &tern_cpu_fma,
                                       &tern_through_registers,
                                       &tern_lockstep,
                                       1,
                                       cpu_gemm,
                                       {14, 16, 4, 4, 4, 0, 0, 100, 0.5, 500, 50000},
                                       cpu_forward,
                                       cpu_backward,
                                       .packed_gemm = cpu_packed_gemm};

static bool runs_on(const tern_chip *chip) { return (void)chip, true; }

const tern_target tern_portable = {
    .name = "portable",
    .runs_on = runs_on,
    .language = "portable/target.h",
    .group_threads = 256,
    .shared_bytes = 32 << 10,
    .datapaths = (const tern_datapath *const[]){&tern_portable_path, &cpu_path, NULL},
};
