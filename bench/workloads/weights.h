/* Random weights, for the workloads that are built from models/. */
#ifndef BENCH_WEIGHTS_H
#define BENCH_WEIGHTS_H

#include "bench/harness/fixture.h"
#include "models/model.h"

/* shift + scale * a draw. A tensor that is left out is passed over. */
void draw(fixture *fx, const tern_tensor *out, tern_distribution distribution, float scale,
          float shift);

void start_block(fixture *fx, const lm_block *block);
/* `deviation` is that of its tables. */
void start_model(fixture *fx, const lm_model *model, float deviation);

#endif
