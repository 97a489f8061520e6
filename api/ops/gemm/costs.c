#include "api/ops/gemm/costs.h"

#include <math.h>

/* These and the factors below are fitted as the rates are. */
enum { LINE_BYTES = 128, CLUSTER_LAUNCH_CYCLES = 1000, FINISH_LAUNCH_CYCLES = 4500 };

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
    if (is_b && shape->record_bytes) {
        double bytes = (double)s->block_n / RECORD_ROWS * shape->record_bytes;
        sum->bytes += bytes, sum->lines += bytes / LINE_BYTES;
        return;
    }
    int size = is_b ? s->block_n : s->loaded_m, alignment = shape->alignments[is_b];
    int bytes = size * s->depth << tern_size_shift(shape->dtype);
    bool is_shared = s->clustering == (is_b ? GEMM_CLUSTER_DOWN : GEMM_CLUSTER_ACROSS);
    sum->bytes += bytes * (is_shared ? 1.42 : 1);
    if (!s->tiling.path->copies->takes_maps) {
        sum->lines += (double)bytes / LINE_BYTES;
        return;
    }
    bool by_columns = is_b ? shape->b_by_columns : shape->a_by_columns;
    int panel = by_columns ? tern_panel(s->tiling.path, size) : 64;
    double rows =
        (double)(by_columns ? s->depth * tern_divide_up(size, panel) : size * s->depth / panel);
    double straddling = by_columns && size % panel ? 1 : fmax(1 - alignment / (2.0 * panel), 0);
    sum->lines += rows * (panel < 64 ? 1.03 : 1) * (1 + straddling) * (is_shared ? 0.80 : 1);
    sum->stalls += rows * (2 * straddling + 3.0 * (alignment < 32)) * (is_shared ? 0.43 : 1);
}

/* Of a step's work that isn't the matrix unit's: unpacking B, or adding up parts. A team can't
 * overlap all of it with its own products, so few teams leave the unit idle. */
static double threads_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *s,
                             double rounds) {
    const tern_tiling *t = &s->tiling;
    double teams = t->is_ping_pong ? 1 : t->teams * fmin(rounds, t->resident ? t->resident : 4);
    double products = (double)s->block_m * s->block_n * s->depth / t->path->rates.products;
    double issuers = fmin(teams * t->path->team_threads / 128, 4);
    if (shape->record_bytes) {
        double weights = (double)s->block_n * s->depth;
        double slowness = shape->record_bytes > RECORD_ROWS * RECORD_DEPTH ? 1.30 : 1;
        return weights * slowness * (0.013 + 0.042 / issuers) + 0.50 * products;
    }
    if (!shape->is_stepwise) return 0;
    double parts = (double)s->team_m * s->team_n / s->part_m / s->part_n;
    double spans =
        shape->b_step_scales
            ? (double)s->team_n / (double)tern_min(s->team_n & -s->team_n, GEMM_SCALE_BLOCK)
            : 0;
    double alone = products / issuers + 0.017 * s->team_m * s->team_n + 94.0 * parts + 10.0 * spans;
    return fmax(alone, products + 0.39 * alone / issuers);
}

/* `rounds` is the most jobs that a multiprocessor gets, and `load` their mean number. */
static double step_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *s, double rounds,
                          double load) {
    const tern_tiling *t = &s->tiling;
    const tern_gemm_rates *r = &t->path->rates;
    traffic loads = {0};
    add_operand(&loads, shape, s, false), add_operand(&loads, shape, s, true);
    double products = (double)s->block_m * s->block_n * s->depth;
    const tern_matrix_unit *unit = t->path->unit;
    int rows_per_read = unit->rows_per_read ? unit->rows_per_read
                                            : s->team_m * unit->threads / t->path->team_threads;
    double reads = products / s->team_n + products / rows_per_read;
    if (shape->record_bytes) reads = products / (unit->rows_per_read ? rows_per_read : s->team_n);
    double under_way =
        (double)tern_max(t->stages - 1, 1) * fmin(rounds, t->resident ? t->resident : 4);
    /* Lines cost time even when they are hidden: they draw power, and the clock falls. */
    return (r->step + r->line * loads.lines * load / rounds) * (t->is_ping_pong ? 0.70 : 1) +
           OVERLAPPED(products / r->products, reads / r->reads, loads.bytes / r->intake,
                      loads.stalls, loads.lines * LINE_BYTES * fmin(load, 1) / r->cache,
                      r->latency / under_way, threads_cycles(shape, s, rounds));
}

double tern_gemm_cycles(const tern_gemm_shape *shape, const tern_gemm_schedule *s) {
    const tern_tiling *t = &s->tiling;
    const tern_gemm_rates *r = &t->path->rates;
    double rounds =
        (double)tern_divide_up(s->jobs, tern_max(shape->limits.units >> t->is_clustered, 1));
    double load = (double)(s->jobs << t->is_clustered) / shape->limits.units;
    double products = (double)s->steps * step_cycles(shape, s, rounds, load);
    /* With three stages only one is on its way, which is too few for slow loads. */
    bool loads_slowly = shape->groups || shape->alignments[0] < 128 || shape->alignments[1] < 128;
    if (t->path->unit->is_async && t->stages <= 3 && loads_slowly) products *= 1.08;
    double epilogue = r->block + r->element * s->block_m * s->block_n *
                                     (s->splits > 1 ? 1 : 0.40 + 0.60 * shape->epilogue);
    double work =
        t->is_ping_pong
            ? 0.94 * rounds * OVERLAPPED(products, 0.92 * (products + epilogue)) + epilogue
            : rounds * (products + epilogue);

    double outputs = (double)shape->m * (double)shape->n * (double)shape->matrices;
    double memory = r->memory * shape->limits.units, size = 1 << tern_size_shift(shape->dtype);
    double of_b =
        (double)shape->n * (double)tern_max(tern_min(shape->groups, shape->m), 1) *
        (shape->record_bytes ? shape->record_bytes / size / RECORD_ROWS / RECORD_DEPTH : 1);
    double inputs = ((double)shape->m + of_b) * (double)shape->k * (double)shape->matrices;
    double finish =
        s->splits > 1 ? FINISH_LAUNCH_CYCLES + 4.1 * outputs * (double)s->splits * 4 / memory : 0;
    return r->launch + t->is_clustered * CLUSTER_LAUNCH_CYCLES +
           OVERLAPPED(work, (inputs + outputs) * size / memory) + finish;
}
