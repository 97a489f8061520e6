/* A loaded code object: for the model of the chip, or else for an outside executor. */
#ifndef HIP_DOUBLE_CODE_H
#define HIP_DOUBLE_CODE_H

#include "tests/hip_double/executor.h"
#include "tests/hip_double/grid.h"

typedef struct {
    void *library;     /* the model's kernel, or the executor. NULL once unloaded */
    const char *entry; /* NULL if it has none */
    const unsigned *argument_sizes;
    const hip_model_kernel *modelled;
    const hip_executor_kernel *executed;
} code;

hipError_t code_load(code *c, const void *image, const char *arch);
void code_unload(code *c);
hipError_t code_check(const code *c, const grid *launch);
hipError_t code_run(const code *c, const grid *launch);

#endif
