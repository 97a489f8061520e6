/* Follows a user's kernel in CUDA and HIP, and leaves the sizes of its parameters in the binary,
 * for api/runtime/signature.c to find. Drivers would read a short argument past its end. */
namespace tk_absent { /* so that a wrong entry is reported by the loader, in plain words */
__device__ int TK_ENTRY();
}
using namespace tk_absent;

template <class> struct tk_signature {};
template <class... Parameters> struct tk_signature<void(Parameters...)> {
    u64 mark = TK_SIGNATURE_MARK;
    u32 sizes[sizeof...(Parameters) + 1] = {sizeof(Parameters)..., 0};
};
extern "C" {
__device__ __attribute__((used)) tk_signature<decltype(::TK_ENTRY)> tk_kernel_signature = {};
}
