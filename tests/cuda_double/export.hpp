/* Comes after a kernel's text, and describes the kernel to the driver. */

/* ::name finds this only if the text has no such kernel. The dialect does the same. */
namespace tk_absent {
int MODEL_ENTRY();
}
using namespace tk_absent;

/* A definition in C++ would land among the static shared memory. */
static_assert(CUDA_MODEL_SHARED_BYTES == 232448);
__asm__(".local tk_shared_pool\n.comm tk_shared_pool, 232448, 1024");

#ifndef TK_CLUSTER
#define TK_CLUSTER 1
#endif

extern "C" __attribute__((visibility("default")))
const cuda_model_kernel cuda_model_export = {MODEL_ENTRY_NAME,
                                             model::entry<::MODEL_ENTRY>::run,
                                             model::entry<::MODEL_ENTRY>::sizes,
                                             TK_THREADS,
                                             TK_CLUSTER,
                                             __start_model_shared,
                                             __stop_model_shared,
                                             tk_shared_pool};
