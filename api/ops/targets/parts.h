/* What targets are made of. Only their own files include this. */
#ifndef TERN_API_OPS_TARGETS_PARTS_H
#define TERN_API_OPS_TARGETS_PARTS_H

#include "api/ops/targets/datapath.h"

#include <tern/tensor.h>

enum { HALVES = 1 << TERN_F16 | 1 << TERN_BF16, FLOATS = HALVES | 1 << TERN_F32 };

/* What AMD's units have in common. */
#define TERN_ON_WAVES(lanes) HALVES, .threads = (lanes), .band = 16, .column_step = 32, .panel = 32

extern const tern_matrix_unit tern_wgmma, tern_fp8_mma, tern_mma, tern_gpu_fma, tern_cpu_fma;
extern const tern_copy_engine tern_tma, tern_cp_async, tern_through_registers, tern_into_registers;
extern const tern_pipeline tern_producer, tern_clustered_producer, tern_lockstep, tern_staged;

/* Those that several targets have. */
extern const tern_datapath tern_sm80_path, tern_sm80_f32_path, tern_portable_path;
extern const tern_gemm_tiles tern_fma_gemm[];
extern const tern_attention_tiles tern_fma_forward[], tern_fma_backward[];
#define TERN_FMA_RATES \
    { 85, 24, 40, 64, 18, 2400, 0, 30, 0.15, 300, 10300 }

/* 86 for sm_86, and 0 for another vendor's chip. */
int tern_compute_capability(const tern_chip *chip);

/* Whether its architecture starts so. */
bool tern_is_of(const tern_chip *chip, const char *family);

#endif
