#include "api/ops/gemm_costs.h"

#include <math.h>

/* clang-format off */
const tern_gemm_family *const tern_gemm_families[] = {
    /*  teams: down across turns    m  narrowest widest fused depth stages resident */
    [TERN_WGMMA] = (const tern_gemm_family[]){
        {2, 1, 1,   64,  64, 256, 256,   64, 0, 1},
        {2, 1, 1,  128,  96, 192, 160,   64, 0, 1},
        {3, 1, 1,   64,  96, 192, 192,   64, 0, 1},
        {1, 1, 2,  128,  64, 192, 160,   64, 0, 1},
        {1, 1, 2,   64,  64, 256, 256,   64, 0, 1},
        {1, 1, 1,   64,  32, 192, 192,   64, 0, 1},
        {1, 1, 1,   64,  16,  96,  96,  128, 0, 1},
        {0}},
    [TERN_MMA] = (const tern_gemm_family[]){
        {4, 2, 1,   64,  64,  64,  64,   64, 3, 1},
        {2, 4, 1,   64,  64,  64,  64,   64, 3, 1},
        {2, 2, 1,   64,  64,  64,  64,   64, 2, 2},
        {2, 4, 1,   64,  32,  32,  32,   64, 3, 1},
        {2, 2, 1,   32,  64,  64,  64,   64, 3, 2},
        {2, 2, 1,   32,  32,  32,  32,   64, 2, 4},
        {1, 4, 1,   32,  16,  16,  16,  128, 3, 2},
        {1, 4, 1,   16,  16,  16,  16,  128, 3, 2},
        {0}},
    [TERN_MFMA] = (const tern_gemm_family[]){
        {2, 2, 1,   64,  64,  64,  64,   64, 2, 1},
        {2, 2, 1,   32,  32,  32,  32,   64, 2, 2},
        {1, 4, 1,   16,  16,  16,  16,   64, 2, 2},
        {0}},
    [TERN_GPU_FMA] = (const tern_gemm_family[]){
        {4, 2, 1,   32,  64,  64,  64,   16, 2, 2},
        {2, 2, 1,   64,  64,  64,   0,   16, 2, 2},
        {2, 2, 1,   32,  64,  64,  64,   16, 2, 3},
        {2, 2, 1,   32,  32,  32,  32,   16, 2, 0},
        {1, 2, 1,   16,  32,  32,  32,   32, 2, 0},
        {0}},
    [TERN_CPU_FMA] = (const tern_gemm_family[]){
        {1, 1, 1,  128, 128, 128, 128,   32, 1, 0},
        {1, 1, 1,   64,  64,  64,  64,   64, 1, 0},
        {1, 1, 1,    8,  32,  32,  32,  128, 1, 0},
        {0}},
};

/* In cycles of one multiprocessor. */
typedef struct {
    double products; /* multiply-adds in a cycle */
    double reads;    /* elements from shared memory in a cycle */
    double loads;    /* bytes from the cache in a cycle */
    double memory;   /* bytes from memory in a cycle, when all load */
    double step, element, block, launch; /* the cycles that each of these adds */
} rates;

static const rates rates_of[] = {
    [TERN_WGMMA]   = {2048, 64, 48, 12.5,  20, 0.06, 500, 5000},
    [TERN_MMA]     = {1300, 64, 40, 12.5, 100, 0.12, 500, 5000},
    [TERN_MFMA]    = { 512, 64, 32,  8,   200, 0.12, 500, 8000},
    [TERN_GPU_FMA] = { 110, 64, 40, 12.5, 100, 0.12, 500, 5000},
    [TERN_CPU_FMA] = {  14, 16,  8,  4,   100, 0.5,  500, 50000},
};
/* clang-format on */

/* Work that overlaps takes a little longer than its longest part. */
static double overlapped(double a, double b) { return sqrt(sqrt(a * a * a * a + b * b * b * b)); }

double tern_gemm_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *s) {
    const tern_tiling *t = &s->tiling;
    const rates *r = &rates_of[t->unit];
    double size = 1 << tern_size_shift(shape->dtype), elements = (double)s->block_m * s->block_n;
    double reads = elements / s->team_n + elements / (t->unit == TERN_WGMMA ? 64 : s->team_m);
    double loaded =
        (double)tern_min(s->block_m, shape->m) / (s->pairing == GEMM_PAIR_ACROSS ? 1.5 : 1) +
        s->block_n / (s->pairing == GEMM_PAIR_DOWN ? 1.5 : 1);
    double step = r->step + s->depth * overlapped(fmax(elements / r->products, reads / r->reads),
                                                  loaded * size / r->loads);
    double products = (double)s->steps * step,
           epilogue = r->block + elements * r->element * (s->splits > 1 ? 3 : shape->epilogue);
    double rounds = (double)tern_divide_up(s->jobs, tern_max(shape->units >> t->is_paired, 1));
    double work = t->alternates
                      ? rounds * fmax(products, (products + 2 * epilogue) / 2) + 2 * epilogue
                      : rounds * (products + epilogue);
    double outputs = (double)shape->m * (double)shape->n * (double)shape->matrices,
           memory = r->memory * shape->units;
    double bytes =
        ((double)(shape->m + shape->n) * (double)shape->k * (double)shape->matrices + outputs) *
        size;
    double finish = s->splits > 1 ? r->launch + outputs * (double)s->splits * 4 / memory : 0;
    return r->launch + overlapped(work, bytes / memory) + finish;
}
