#include "api/ops/gemm/costs.h"

#include <math.h>

/* clang-format off */
const tern_gemm_family *const tern_gemm_families[] = {
    /*  teams: down across turns    m  narrowest widest fused depth stages resident */
    [TERN_WGMMA] = (const tern_gemm_family[]){
        {2, 1, 1,   64,  64, 384, 256,   64, 0, 1},
        {2, 1, 1,  128,  96, 160, 128,   64, 0, 1},
        {3, 1, 1,   64,  96, 192, 192,   64, 0, 1},
        {1, 1, 2,  128,  64, 192, 160,   64, 0, 1},
        {1, 1, 2,   64,  64, 256, 256,   64, 0, 1},
        {1, 1, 1,   64,  32, 192, 192,   64, 0, 1},
        {1, 1, 1,   64,  16,  96,  96,  128, 0, 1},
        {0}},
    [TERN_MMA] = (const tern_gemm_family[]){
        {2, 4, 1,   64,  64,  64,  64,   64, 3, 1},
        {4, 2, 1,   64,  64,  64,  64,   64, 3, 1},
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
        {2, 2, 1,   32,  64,  64,  64,   16, 2, 3},
        {2, 2, 1,   32,  32,  32,  32,   16, 2, 0},
        {1, 2, 1,   16,  32,  32,  32,   32, 2, 0},
        {1, 1, 1,   16,  32,  32,  32,   32, 2, 0},
        {0}},
    [TERN_CPU_FMA] = (const tern_gemm_family[]){
        {1, 1, 1,  128, 128, 128, 128,   32, 1, 0},
        {1, 1, 1,   64,  64,  64,  64,   64, 1, 0},
        {1, 1, 1,    8,  32,  32,  32,  128, 1, 0},
        {0}},
};

/* For one multiprocessor. These are fitted so that schedules rank as they do in tern-bench tune, so
 * they are near a chip's own rates, but not equal to them. The same goes for the factors below. */
typedef struct {
    double products; /* multiply-adds in a cycle */
    double reads;    /* elements from shared memory in a cycle */
    double intake;   /* bytes into shared memory in a cycle */
    double cache, memory; /* bytes from each in a cycle, when all multiprocessors load */
    double latency;       /* cycles until a load arrives */
    double line, step, element, block, launch; /* the cycles that each of these adds */
} rates;

static const rates rates_of[] = {
    [TERN_WGMMA]   = {1930, 200, 87, 64, 18,  550, 0.37,  87, 0.049, 50, 10300},
    [TERN_MMA]     = {1300,  90, 40, 64, 18,  700, 0.37,  60, 0.15, 300, 10300},
    [TERN_MFMA]    = { 512,  64, 32, 32, 12, 1000, 0,    200, 0.12, 500, 10000},
    [TERN_GPU_FMA] = {  85,  24, 40, 64, 18, 2400, 0,     30, 0.15, 300, 10300},
    [TERN_CPU_FMA] = {  14,  16,  4,  4,  4,    0, 0,    100, 0.5,  500, 50000},
};
/* clang-format on */

enum { LINE_BYTES = 128, PAIR_LAUNCH_CYCLES = 900, FINISH_LAUNCH_CYCLES = 3300 };

/* Work that overlaps takes a little longer than its longest part. */
#define OVERLAPPED(...) \
    overlapped((double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double))
static double overlapped(const double *parts, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double fourth = parts[i] * parts[i] * parts[i] * parts[i];
        sum += fourth * fourth;
    }
    return sqrt(sqrt(sqrt(sum)));
}

/* What a step loads. */
typedef struct {
    double bytes, lines;
    double stalls; /* cycles of the copy engine, which is slow on rows that straddle lines */
} traffic;

static void add_operand(traffic *sum, const tern_gemm_shape *shape, const tern_gemm_schedule *s,
                        bool is_b) {
    int size = is_b ? s->block_n : s->loaded_m, alignment = shape->alignments[is_b];
    int bytes = size * s->depth << tern_size_shift(shape->dtype);
    bool is_shared = s->pairing == (is_b ? GEMM_PAIR_DOWN : GEMM_PAIR_ACROSS);
    sum->bytes += bytes * (is_shared ? 1.35 : 1);
    if (s->tiling.unit != TERN_WGMMA) {
        sum->lines += (double)bytes / LINE_BYTES;
        return;
    }
    bool by_columns = is_b ? shape->b_by_columns : shape->a_by_columns;
    int panel = by_columns ? TK_PANEL_OF(size) : 64;
    double rows =
        (double)(by_columns ? s->depth * tern_divide_up(size, panel) : size * s->depth / panel);
    double straddling = by_columns && size % panel ? 1 : fmax(1 - alignment / (2.0 * panel), 0);
    sum->lines += rows * (1 + straddling) * (is_shared ? 0.82 : 1);
    sum->stalls += rows * (2 * straddling + 4.4 * (alignment < 32)) * (is_shared ? 0.5 : 1);
}

/* `rounds` is the most jobs that a multiprocessor gets, and `load` their mean number. */
static double step_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *s, double rounds,
                          double load) {
    const tern_tiling *t = &s->tiling;
    const rates *r = &rates_of[t->unit];
    traffic loads = {0};
    add_operand(&loads, shape, s, false), add_operand(&loads, shape, s, true);
    double products = (double)s->block_m * s->block_n * s->depth;
    double reads = products / s->team_n + products / (t->unit == TERN_WGMMA ? 64 : s->team_m);
    double under_way =
        (double)tern_max(t->stages - 1, 1) * fmin(rounds, t->resident ? t->resident : 4);
    /* Lines cost time even when they are hidden: they draw power, and the clock falls. */
    return r->step + r->line * loads.lines * load / rounds +
           OVERLAPPED(products / r->products, reads / r->reads, loads.bytes / r->intake,
                      loads.stalls, loads.lines * LINE_BYTES * fmin(load, 1) / r->cache,
                      r->latency / under_way);
}

double tern_gemm_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *s) {
    const tern_tiling *t = &s->tiling;
    const rates *r = &rates_of[t->unit];
    double rounds =
        (double)tern_divide_up(s->jobs, tern_max(shape->limits.units >> t->is_paired, 1));
    double load = (double)(s->jobs << t->is_paired) / shape->limits.units;
    double products = (double)s->steps * step_cycles(shape, s, rounds, load);
    double epilogue = r->block + r->element * s->block_m * s->block_n *
                                     (s->splits > 1 ? 1 : 0.4 + 0.6 * shape->epilogue);
    double work =
        t->alternates
            ? 0.935 * rounds * OVERLAPPED(products, 0.78 * (products + epilogue)) + epilogue
            : rounds * (products + epilogue);

    double outputs = (double)shape->m * (double)shape->n * (double)shape->matrices;
    double inputs = (double)(shape->m + shape->n) * (double)shape->k * (double)shape->matrices;
    double memory = r->memory * shape->limits.units, size = 1 << tern_size_shift(shape->dtype);
    double finish =
        s->splits > 1 ? FINISH_LAUNCH_CYCLES + 3.8 * outputs * (double)s->splits * 4 / memory : 0;
    return r->launch + t->is_paired * PAIR_LAUNCH_CYCLES +
           OVERLAPPED(work, (inputs + outputs) * size / memory) + finish;
}
