#include "api/ops/targets/parts.h"

#include <stdlib.h>
#include <string.h>

const tern_matrix_unit tern_wgmma = {HALVES,
                                     .threads = 128,
                                     .band = 64,
                                     .column_step = 16,
                                     .is_async = true,
                                     .rows_per_read = 64,
                                     .starts_at_panels = true,
                                     .result_registers = 128,
                                     .takes_fp8 = true,
                                     .shortens_fp8_sums = true};
const tern_matrix_unit tern_fp8_mma = {HALVES,
                                       .threads = 32,
                                       .band = 16,
                                       .column_step = 16,
                                       .stores_panels = true,
                                       .result_registers = 128,
                                       .takes_fp8 = true,
                                       .shortens_fp8_sums = true};
const tern_matrix_unit tern_mma = {HALVES,
                                   .threads = 32,
                                   .band = 16,
                                   .column_step = 16,
                                   .stores_panels = true,
                                   .result_registers = 128};

const tern_matrix_unit tern_gpu_fma = {FLOATS,
                                       .threads = 32,
                                       .band = 16,
                                       .column_step = 32,
                                       .widens_tiles = true,
                                       .row_padding = 1,
                                       .result_registers = 128,
                                       .dropout_registers = 8};
const tern_matrix_unit tern_cpu_fma = {FLOATS,    .is_for_cpus = true, .threads = 1,
                                       .band = 4, .column_step = 32,   .widens_tiles = true};

const tern_copy_engine tern_tma = {.is_async = true, .takes_maps = true, .has_half_panels = true};
const tern_copy_engine tern_cp_async = {
    .is_async = true, .has_half_panels = true, .has_predicates = true};
const tern_copy_engine tern_through_registers = {0};
const tern_copy_engine tern_into_registers = {.has_predicates = true, .loads_operands = true};

const tern_pipeline tern_producer = {.has_producer = true};
const tern_pipeline tern_clustered_producer = {.has_producer = true, .has_clusters = true};
const tern_pipeline tern_lockstep = {0};
const tern_pipeline tern_staged = {.is_staged = true};

int tern_compute_capability(const tern_chip *chip) {
    return strncmp(chip->arch, "sm_", 3) ? 0 : (int)strtol(chip->arch + 3, NULL, 10);
}

bool tern_is_of(const tern_chip *chip, const char *family) {
    return !strncmp(chip->arch, family, strlen(family));
}
