/* The matrix instructions, with the lanes' layouts that AMD's matrix instruction calculator gives.
 * Each finds D = A B + C, 16 x 16, and lane l has part of D's column l % 16. */
namespace model {

/* Where the instruction finds element k of row or column `index` of a factor. */
struct holder {
    unsigned lane, element;
};

inline float f16_at(const unsigned *words, unsigned i) {
    unsigned short bits = words[i / 2] >> i % 2 * 16;
#ifdef __gfx90a__ /* takes subnormal factors for 0 */
    if (!(bits & 0x7c00)) bits &= 0x8000;
#endif
    return from_f16(bits);
}
inline float bf16_at(const unsigned *words, unsigned i) {
    return from_bf16(words[i / 2] >> i % 2 * 16);
}

/* e4m3 and e5m2. gfx942 has the "fnuz" kinds: the bias is one more, and only -0 is not a number. */
template <int fraction_bits> float fp8_of(const unsigned *words, unsigned i) {
    unsigned bits = words[i / 4] >> i % 4 * 8 & 255, size = bits & 127;
    float x = float_of((bits & 128) << 24 | size << (23 - fraction_bits)) *
              (fraction_bits == 3 ? 0x1p120f : 0x1p112f);
#ifdef __gfx942__
    return bits == 128 ? __builtin_nanf("") : x / 2;
#else
    return fraction_bits == 2 ? from_f16(bits << 8) : size == 127 ? __builtin_nanf("") : x;
#endif
}
constexpr auto &fp8_at = fp8_of<3>, &bf8_at = fp8_of<2>;

inline float f32_at(const unsigned *words, unsigned i) { return float_of(words[i]); }

template <unsigned depth> struct mfma {
    static constexpr unsigned k = depth;
    static holder find(unsigned index, unsigned k) {
        return {index + k / (depth / 4) * 16, k % (depth / 4)};
    }
    static unsigned row(unsigned element) { return lane() / 16 * 4 + element; }
};

/* Both halves of the wave must hold the whole of each factor, so a lane reads the other's. */
struct wmma_of_rdna3 {
    static constexpr unsigned k = 16;
    static holder find(unsigned index, unsigned k) { return {index + (~lane() & 16), k}; }
    static unsigned row(unsigned element) { return 2 * element + lane() / 16; }
};

struct wmma_of_rdna4 {
    static constexpr unsigned k = 16;
    static holder find(unsigned index, unsigned k) {
        return {index + k / 4 % 2 * 16, k / 8 * 4 + k % 4};
    }
    static unsigned row(unsigned element) { return lane() / 16 * 8 + element; }
};

struct fp8_wmma {
    static constexpr unsigned k = 16;
    static holder find(unsigned index, unsigned k) { return {index + k / 8 * 16, k % 8}; }
    static unsigned row(unsigned element) { return wmma_of_rdna4::row(element); }
};

typedef float reader(const unsigned *words, unsigned i);

template <class Layout, reader &a_at, reader &b_at, class Factor, class Sums>
__attribute__((noinline)) Sums multiply(const Factor &a, const Factor &b, Sums d) {
    hip_model_offer mine;
    __builtin_memcpy(mine.a, &a, sizeof a), __builtin_memcpy(mine.b, &b, sizeof b);
    const hip_model_offer *lanes = machine->exchange(mine);
    for (unsigned k = 0; k < Layout::k; k++) {
        holder y = Layout::find(lane() % 16, k);
        float factor = b_at(lanes[y.lane].b, y.element);
        for (unsigned element = 0; element < sizeof d / 4; element++) {
            holder x = Layout::find(Layout::row(element), k);
            d[element] += a_at(lanes[x.lane].a, x.element) * factor;
        }
    }
    return d;
}

} // namespace model

#define MODEL_PRODUCT(name, layout, of_a, of_b)                                             \
    template <class Factor, class Sums>                                                     \
    Sums __builtin_amdgcn_##name(Factor a, Factor b, Sums d, int = 0, int = 0, int = 0) {   \
        return model::multiply<model::layout, model::of_a##_at, model::of_b##_at>(a, b, d); \
    }

MODEL_PRODUCT(mfma_f32_16x16x4f32, mfma<4>, f32, f32)
MODEL_PRODUCT(mfma_f32_16x16x16f16, mfma<16>, f16, f16)
MODEL_PRODUCT(mfma_f32_16x16x16bf16_1k, mfma<16>, bf16, bf16)
MODEL_PRODUCT(mfma_f32_16x16x32_f16, mfma<32>, f16, f16)
MODEL_PRODUCT(mfma_f32_16x16x32_bf16, mfma<32>, bf16, bf16)
MODEL_PRODUCT(wmma_f32_16x16x16_f16_w32, wmma_of_rdna3, f16, f16)
MODEL_PRODUCT(wmma_f32_16x16x16_bf16_w32, wmma_of_rdna3, bf16, bf16)
MODEL_PRODUCT(wmma_f32_16x16x16_f16_w32_gfx12, wmma_of_rdna4, f16, f16)
MODEL_PRODUCT(wmma_f32_16x16x16_bf16_w32_gfx12, wmma_of_rdna4, bf16, bf16)

#define MODEL_FP8_PRODUCTS(a, b)                               \
    MODEL_PRODUCT(mfma_f32_16x16x32_##a##_##b, mfma<32>, a, b) \
    MODEL_PRODUCT(wmma_f32_16x16x16_##a##_##b##_w32_gfx12, fp8_wmma, a, b)

MODEL_FP8_PRODUCTS(fp8, fp8)
MODEL_FP8_PRODUCTS(fp8, bf8)
MODEL_FP8_PRODUCTS(bf8, fp8)
MODEL_FP8_PRODUCTS(bf8, bf8)
