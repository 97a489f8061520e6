/* A model of the cycles that a product's schedule takes, from its datapath's rates. */
#ifndef TERN_API_OPS_GEMM_COSTS_H
#define TERN_API_OPS_GEMM_COSTS_H

#include "api/ops/gemm/schedule.h"

double tern_gemm_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *schedule);

#endif
