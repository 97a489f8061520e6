/* For each unit, the tiles that a product may have, and a model of what they cost. */
#ifndef TERN_API_OPS_GEMM_COSTS_H
#define TERN_API_OPS_GEMM_COSTS_H

#include "api/ops/gemm/schedule.h"

/* Tiles that differ only in a team's width, which goes in steps of 16. */
typedef struct {
    int teams_down, teams_across, turns;
    int team_m, narrowest, widest;
    int widest_fused; /* an epilogue needs registers too */
    int depth;
    int stages;   /* 0: all that fit */
    int resident; /* groups for each multiprocessor; 0: a group for each job */
} tern_gemm_family;

/* Each list ends in zeros. */
extern const tern_gemm_family *const tern_gemm_families[TERN_TILE_UNITS];

double tern_gemm_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *schedule);

#endif
