/* What the models of both vendors' chips share. The includer declares model_machine. */

/* The linker makes these if the kernel has static shared memory. */
#define __shared__ __attribute__((section("model_shared"), used))
extern "C" unsigned char __start_model_shared[] __attribute__((weak, visibility("hidden")));
extern "C" unsigned char __stop_model_shared[] __attribute__((weak, visibility("hidden")));

namespace model {

static const model_machine *machine;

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
    static constexpr void (*run)(const model_machine *, void **) = nullptr;
    static constexpr unsigned sizes[] = {0};
};
template <class... Parameters, void (&kernel)(Parameters...)> struct entry<kernel> {
    template <unsigned... index> static void call(void **arguments) {
        kernel(*(Parameters *)arguments[index]...);
    }
    static void run(const model_machine *on, void **arguments) {
        machine = on;
        call<__integer_pack((unsigned)sizeof...(Parameters))...>(arguments);
    }
    static constexpr unsigned sizes[] = {sizeof(Parameters)..., 0};
};

} // namespace model
