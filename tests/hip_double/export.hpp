/* Comes after a kernel's text, and describes the kernel to the runtime. */

/* ::name finds this only if the text has no such kernel, which is no error until it is asked for.
 * The dialect does the same, so this shares its namespace. */
namespace tk_absent {
int MODEL_ENTRY();
}
using namespace tk_absent;

/* The dialect's name for dynamic LDS. A definition in C++ would land among the static LDS. */
extern unsigned char tk_shared_pool[];
static_assert(HIP_MODEL_MOST_LDS == 163840);
__asm__(".local tk_shared_pool\n.comm tk_shared_pool, 163840, 1024");

#ifndef TK_THREADS
#define TK_THREADS 1024
#endif

extern "C" __attribute__((visibility("default")))
const hip_model_kernel hip_model_export = {MODEL_ARCH,
                                           MODEL_ENTRY_NAME,
                                           model::entry<::MODEL_ENTRY>::run,
                                           model::entry<::MODEL_ENTRY>::sizes,
                                           TK_THREADS,
                                           model::wave,
                                           __start_model_shared,
                                           __stop_model_shared,
                                           tk_shared_pool};
