/* Hopper's warpgroup products. */
#include "targets/ptx/wgmma_widths.h"

/* fp8 has no flags for factors that lie by columns. */
#if TK_FIRST_FP8
#define TK_PTX_TYPES "k32.f32" TK_PTX_FP8_TYPES
#define TK_LIES(flags)
#elif TK_TILE_TYPE == TK_F16
#define TK_PTX_TYPES "k16.f32.f16.f16"
#define TK_LIES(flags) flags
#else
#define TK_PTX_TYPES "k16.f32.bf16.bf16"
#define TK_LIES(flags) flags
#endif

TK_FUNCTION void tk_wgmma_fence(void) { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
TK_FUNCTION void tk_wgmma_commit(void) {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int pending> TK_FUNCTION void tk_wgmma_wait(void) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/* The compiler carries every width's instruction through each function that it inlines, which can
 * be half of its time. So a kernel may say which widths it has. */
#ifndef TK_HAS_WIDTH
#define TK_HAS_WIDTH(n) 1
#endif

/* The factors are listed as outputs only to come first, and keep their numbers at every width. */
#define TK_WGMMA(width, how)                                                               \
    if (TK_HAS_WIDTH(width) && n == width)                                                 \
        asm volatile("{ .reg .b64 a, b; mov.b64 a, {%2, %3}; mov.b64 b, {%0, %1};"         \
                     ".reg .pred adds; setp.ne.b32 adds, %6, 0;"                           \
                     "wgmma.mma_async.sync.aligned.m64n" #width TK_PTX_TYPES               \
                     " {" TK_REGISTERS_##width "}, " how "; }"                             \
                     : "+r"(b.pair[0]), "+r"(b.pair[1]), "+r"(a.pair[0]), "+r"(a.pair[1]), \
                       "+r"(a.pair[2]), "+r"(a.pair[3]), "+r"(adds), TK_SUMS_##width);

/* One band, 16 deep. A factor lies by rows (0), by columns (1) or in registers (2). */
TK_FUNCTION void tk_wgmma(float *top, float *bottom, int n, int a_lies, tk_operand a, int b_lies,
                          tk_operand b, int adds) {
    if (!TK_HAS_WIDTH(n)) asm volatile("a_width_that_TK_HAS_WIDTH_lacks;"); /* doesn't assemble */
    /* clang-format off */
    switch (2 * a_lies + b_lies) {
    case 0: TK_WIDTHS(TK_WGMMA, "a, b, adds, 1, 1" TK_LIES(", 0, 0")) break;
    case 1: TK_WIDTHS(TK_WGMMA, "a, b, adds, 1, 1" TK_LIES(", 0, 1")) break;
    case 2: TK_WIDTHS(TK_WGMMA, "a, b, adds, 1, 1" TK_LIES(", 1, 0")) break;
    case 3: TK_WIDTHS(TK_WGMMA, "a, b, adds, 1, 1" TK_LIES(", 1, 1")) break;
    case 4: TK_WIDTHS(TK_WGMMA, "{%2, %3, %4, %5}, b, adds, 1, 1" TK_LIES(", 0")) break;
    case 5: TK_WIDTHS(TK_WGMMA, "{%2, %3, %4, %5}, b, adds, 1, 1" TK_LIES(", 1")) break;
    }
    /* clang-format on */
}
