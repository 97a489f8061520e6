/* An outside executor of real code objects, such as an emulator. It is a shared library that
 * exports these, and HIP_DOUBLE_EXECUTOR names it. Device memory is the process's own. */
#ifndef HIP_DOUBLE_EXECUTOR_H
#define HIP_DOUBLE_EXECUTOR_H

#include <stddef.h>

/* The one kernel of a code object. */
typedef struct {
    const char *entry;
    const unsigned *argument_sizes; /* ends in 0 */
} hip_executor_kernel;

/* NULL if it can't run the image, which it must copy. `arch` is the device's. */
const hip_executor_kernel *hip_executor_load(const void *image, size_t size, const char *arch);
void hip_executor_unload(const hip_executor_kernel *kernel);

/* Runs a whole launch, one at a time. Gives 0, or else says why on standard error. */
int hip_executor_run(const hip_executor_kernel *kernel, unsigned groups, unsigned threads,
                     unsigned dynamic_lds_bytes, void **arguments);

#endif
