/* Comes before a kernel's text, and gives the host's compiler what clang has built in for CDNA.
 * Hundreds of variants are compiled against it, so it includes no standard header. */
#include "abi.h"

typedef hip_model_machine model_machine;
#include "common.hpp"

#define __global__
#define __device__
#define amdgpu_flat_work_group_size(least, most)
#define _Float16 model::half

namespace model {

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

} // namespace model

inline unsigned __builtin_amdgcn_workitem_id_x() { return model::machine->thread; }
inline unsigned __builtin_amdgcn_workgroup_id_x() { return model::machine->group; }
inline unsigned __builtin_amdgcn_grid_size_x() {
    return model::machine->groups * model::machine->threads;
}
inline void __builtin_amdgcn_s_barrier() { model::machine->barrier(); }
inline void __builtin_amdgcn_fence(int, const char *) { __asm__ volatile("" ::: "memory"); }

/* Threads take turns, so these are atomic. */
inline int __atomic_fetch_min(int *at, int x, int) {
    int old = *at;
    return *at = x < old ? x : old, old;
}
inline int __atomic_fetch_max(int *at, int x, int) {
    int old = *at;
    return *at = x > old ? x : old, old;
}

inline int __builtin_amdgcn_ds_bpermute(int address, int value) {
    const hip_model_offer *lanes = model::machine->exchange({(unsigned)value, 0});
    return (int)lanes[(unsigned)address / 4 % HIP_MODEL_WAVE].a;
}

template <class Operand, class Sums>
Sums __builtin_amdgcn_mfma_f32_16x16x16f16(Operand a, Operand b, Sums d, int, int, int) {
    return model::mfma_16x16x16<model::factor_from_f16>(a, b, d);
}

template <class Operand, class Sums>
Sums __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(Operand a, Operand b, Sums d, int, int, int) {
    return model::mfma_16x16x16<model::from_bf16>(a, b, d);
}

/* A[i][k] and B[k][j] are in lanes i + 16 k and j + 16 k. */
template <class Sums>
Sums __builtin_amdgcn_mfma_f32_16x16x4f32(float a, float b, Sums d, int, int, int) {
    using namespace model;
    const hip_model_offer *lanes = machine->exchange({bits_of(a), bits_of(b)});
    unsigned lane = machine->thread % HIP_MODEL_WAVE, j = lane % 16;
    for (unsigned element = 0, i = lane / 16 * 4; element < 4; element++, i++)
        for (unsigned k = 0; k < 4; k++)
            d[element] += float_of(lanes[i + 16 * k].a) * float_of(lanes[j + 16 * k].b);
    return d;
}
