/* Comes before a kernel's text, and gives the host's compiler what clang has built in for CDNA.
 * Hundreds of variants are compiled against it, so it includes no standard header. */
#include "abi.h"

#define __global__
#define __device__
#define __shared__ __attribute__((section("hip_model_lds"), used))
#define amdgpu_flat_work_group_size(least, most)
#define _Float16 hip_model::half

/* The linker makes these if the kernel has static LDS. */
extern "C" unsigned char __start_hip_model_lds[] __attribute__((weak, visibility("hidden")));
extern "C" unsigned char __stop_hip_model_lds[] __attribute__((weak, visibility("hidden")));

namespace hip_model {

static const hip_model_machine *machine;

inline float float_of(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned bits_of(float x) { return __builtin_bit_cast(unsigned, x); }
inline float from_bf16(unsigned short bits) { return float_of((unsigned)bits << 16); }

inline float from_f16(unsigned short bits) {
    unsigned sign = (bits & 0x8000u) << 16, shifted = (bits & 0x7fffu) << 13;
    if ((bits & 0x7c00) == 0x7c00) return float_of(sign | 0x7f800000u | shifted);
    return float_of(sign | bits_of(float_of(shifted) * 0x1p112f));
}

/* Rounds to nearest, ties to even. */
inline unsigned short to_f16(float x) {
    unsigned sign = bits_of(x) >> 16 & 0x8000, bits = bits_of(x) & 0x7fffffff;
    float size = float_of(bits);
    if (x != x) return sign | 0x7e00;
    if (size >= 65520) return sign | 0x7c00;
    if (size < 0x1p-14f) return sign | (unsigned)__builtin_rintf(size * 0x1p24f);
    return sign | (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
}

/* g++ 11 has no _Float16. */
struct half {
    unsigned short bits;
    half() = default;
    half(float x) : bits(to_f16(x)) {}
    operator float() const { return from_f16(bits); }
};

/* A[i][k] and B[k][j] are element k % 4 of lanes i + k / 4 * 16 and j + k / 4 * 16;
 * D[i][j] is element i % 4 of lane j + i / 4 * 16. An operand is any type of 8 bytes. */
template <float widen(unsigned short), class Operand, class Sums>
Sums mfma_16x16x16(Operand a, Operand b, Sums d) {
    const hip_model_offer *lanes = machine->exchange(
        {__builtin_bit_cast(unsigned long long, a), __builtin_bit_cast(unsigned long long, b)});
    unsigned lane = machine->thread % HIP_MODEL_WAVE, j = lane % 16;
    for (unsigned element = 0, i = lane / 16 * 4; element < 4; element++, i++)
        for (unsigned k = 0; k < 16; k++)
            d[element] += widen(lanes[i + k / 4 * 16].a >> k % 4 * 16) *
                          widen(lanes[j + k / 4 * 16].b >> k % 4 * 16);
    return d;
}

/* gfx90a's f16 products take subnormal factors for 0. */
inline float factor_from_f16(unsigned short bits) {
#ifdef __gfx90a__
    if (!(bits & 0x7c00)) bits &= 0x8000;
#endif
    return from_f16(bits);
}

/* Stands in for UBSan's handler, whose first argument starts with a place in the source. */
struct place {
    const char *file;
    unsigned line;
};
void on_misaligned(const place *, void *) __asm__("__ubsan_handle_type_mismatch_v1_abort");
__attribute__((no_sanitize("alignment"))) void on_misaligned(const place *at, void *address) {
    machine->misaligned(at->file, at->line, address);
}

/* Calls a kernel with an array of pointers to its arguments. */
template <auto &kernel> struct entry {
    static constexpr decltype(hip_model_kernel::run) run = nullptr;
    static constexpr unsigned sizes[] = {0};
};
template <class... Parameters, void (&kernel)(Parameters...)> struct entry<kernel> {
    template <unsigned... index> static void call(void **arguments) {
        kernel(*(Parameters *)arguments[index]...);
    }
    static void run(const hip_model_machine *on, void **arguments) {
        machine = on;
        call<__integer_pack((unsigned)sizeof...(Parameters))...>(arguments);
    }
    static constexpr unsigned sizes[] = {sizeof(Parameters)..., 0};
};

} // namespace hip_model

inline unsigned __builtin_amdgcn_workitem_id_x() { return hip_model::machine->thread; }
inline unsigned __builtin_amdgcn_workgroup_id_x() { return hip_model::machine->group; }
inline unsigned __builtin_amdgcn_grid_size_x() {
    return hip_model::machine->groups * hip_model::machine->threads;
}
inline void __builtin_amdgcn_s_barrier() { hip_model::machine->barrier(); }
inline void __builtin_amdgcn_fence(int, const char *) { __asm__ volatile("" ::: "memory"); }

inline int __builtin_amdgcn_ds_bpermute(int address, int value) {
    const hip_model_offer *lanes = hip_model::machine->exchange({(unsigned)value, 0});
    return (int)lanes[(unsigned)address / 4 % HIP_MODEL_WAVE].a;
}

template <class Operand, class Sums>
Sums __builtin_amdgcn_mfma_f32_16x16x16f16(Operand a, Operand b, Sums d, int, int, int) {
    return hip_model::mfma_16x16x16<hip_model::factor_from_f16>(a, b, d);
}

template <class Operand, class Sums>
Sums __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(Operand a, Operand b, Sums d, int, int, int) {
    return hip_model::mfma_16x16x16<hip_model::from_bf16>(a, b, d);
}

/* A[i][k] and B[k][j] are in lanes i + 16 k and j + 16 k. */
template <class Sums>
Sums __builtin_amdgcn_mfma_f32_16x16x4f32(float a, float b, Sums d, int, int, int) {
    using namespace hip_model;
    const hip_model_offer *lanes = machine->exchange({bits_of(a), bits_of(b)});
    unsigned lane = machine->thread % HIP_MODEL_WAVE, j = lane % 16;
    for (unsigned element = 0, i = lane / 16 * 4; element < 4; element++, i++)
        for (unsigned k = 0; k < 4; k++)
            d[element] += float_of(lanes[i + 16 * k].a) * float_of(lanes[j + 16 * k].b);
    return d;
}
