/* Comes before a kernel's text, and gives the host's compiler what clang has built in for AMD.
 * Hundreds of variants are compiled against it, so it includes no standard header. */
#include "abi.h"

typedef hip_model_machine model_machine;
#include "common.hpp"

#define __global__
#define __device__
#define amdgpu_flat_work_group_size(least, most)
#define amdgpu_waves_per_eu(least, most)
#define address_space(number)
#define _Float16 model::half

namespace model {

/* g++ 11 has no _Float16. */
struct half {
    unsigned short bits;
    half() = default;
    half(float x) : bits(to_f16(x)) {}
    operator float() const { return from_f16(bits); }
};

#ifdef __GFX9__
constexpr unsigned wave = 64;
#else
constexpr unsigned wave = 32;
#endif

inline unsigned lane() { return machine->thread % wave; }
inline unsigned word_of_lane(unsigned mine, unsigned other) {
    return machine->exchange({{mine}})[other % wave].a[0];
}

} // namespace model

#include "products.hpp"

inline unsigned __builtin_amdgcn_workitem_id_x() { return model::machine->thread; }
inline unsigned __builtin_amdgcn_workgroup_id_x() { return model::machine->group; }
inline unsigned __builtin_amdgcn_grid_size_x() {
    return model::machine->groups * model::machine->threads;
}
inline void __builtin_amdgcn_s_barrier() { model::machine->barrier(); }
inline void __builtin_amdgcn_sched_barrier(int) {}
inline void __builtin_amdgcn_sched_group_barrier(int, int, int) {}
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

#define __hip_atomic_fetch_add(at, x, order, scope) __builtin_amdgcn_global_atomic_fadd_f32(at, x)
inline float __builtin_amdgcn_global_atomic_fadd_f32(float *at, float x) {
    float old = *at;
    return *at += x, old;
}

/* These two take subnormals for 0, and give none. */
inline float __builtin_amdgcn_exp2f(float x) { return x < -126 ? 0 : __builtin_exp2f(x); }
inline float __builtin_amdgcn_rcpf(float x) {
    auto flushed = [](float y) { return __builtin_fabsf(y) < 0x1p-126f ? 0 * y : y; };
    return flushed(1 / flushed(x));
}

/* Each byte of the selector names one of the eight, low's first. */
inline unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned selector) {
    unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned picked = 0;
    for (int i = 0; i < 32; i += 8) picked |= (bytes >> (selector >> i & 7) * 8 & 255) << i;
    return picked;
}

/* Only for a value that all lanes have. They needn't all call it. */
inline int __builtin_amdgcn_readfirstlane(int x) { return x; }

inline int __builtin_amdgcn_ds_bpermute(int address, int x) {
    return model::word_of_lane(x, (unsigned)address / 4);
}

inline unsigned long long __builtin_amdgcn_ballot_w64(bool x) {
    const hip_model_offer *lanes = model::machine->exchange({{x}});
    unsigned long long bits = 0;
    for (unsigned i = 0; i < model::wave; i++) bits |= (unsigned long long)lanes[i].a[0] << i;
    return bits;
}
inline unsigned __builtin_amdgcn_ballot_w32(bool x) { return __builtin_amdgcn_ballot_w64(x); }

/* Only a permutation of each four lanes, two bits for each. */
inline int __builtin_amdgcn_mov_dpp(int x, unsigned char quad, int, int, bool) {
    return model::word_of_lane(x, (model::lane() & ~3) + (quad >> model::lane() % 4 * 2 & 3));
}

/* From the other 16 lanes, with four bits for each lane's choice. */
inline unsigned __builtin_amdgcn_permlanex16(unsigned, unsigned x, unsigned low, unsigned high,
                                             bool, bool) {
    unsigned lane = model::lane();
    return model::word_of_lane(x, (~lane & 16) + ((lane & 8 ? high : low) >> lane % 8 * 4 & 15));
}

/* On vectors of 16-bit integers. */
template <class Halves> Halves __builtin_elementwise_max(Halves a, Halves b) {
    return a > b ? a : b;
}
template <class Halves> Halves __builtin_elementwise_sub_sat(Halves a, Halves b) {
    return a - (a < b ? a : b);
}
template <class Halves> Halves __builtin_elementwise_add_sat(Halves a, Halves b) {
    return a + (~a < b ? ~a : b);
}
