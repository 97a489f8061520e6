#include "api/ops/gemm/schedule.h"

#include <stdio.h>

enum { MOST_STAGES = 12, MOST_STORE_BUFFERS = 4, MOST_SPLITS = 128, REMEMBERED = 64 };
enum { MOST_GROUPS = 1 << 20 }; /* HIP counts a grid's threads in 32 bits */

static int operand_bytes(const tern_gemm_schedule *s, bool by_columns, int size) {
    return tern_tile_bytes(s->tiling.path, by_columns ? s->depth : size,
                           by_columns ? size : s->depth);
}

static void lay_out_slot(tern_gemm_schedule *s, const tern_gemm_shape *shape) {
    tern_tiling *t = &s->tiling;
    if (!shape->record_bytes) {
        t->slot_bytes = operand_bytes(s, shape->a_by_columns, s->loaded_m) +
                        operand_bytes(s, shape->b_by_columns, s->block_n);
        return;
    }
    const tern_matrix_unit *unit = t->path->unit;
    int bytes = 2 * tern_tile_bytes(t->path, s->block_m, s->depth / 2) +
                s->block_n / RECORD_ROWS * shape->record_bytes;
    t->slot_bytes = (int)tern_divide_up(bytes, 1024) * 1024;
    /* An asynchronous unit works on one band while the next is unpacked. Others read A once for
     * all, unless that takes too much of a room. */
    s->piece_n = unit->is_async ? tern_band(t->path) : unit->widens_tiles ? 16 : s->team_n;
    t->room_bytes = t->teams * tern_team_room_bytes(t->path, s->piece_n, s->depth / 2);
    t->reads_slots = true;
}

/* False if the team has no registers for a part, or for the scales that it meets. */
static bool choose_part(tern_gemm_schedule *s, const tern_gemm_shape *shape) {
    const tern_datapath *path = s->tiling.path;
    s->part_m = path->unit->is_async ? tern_band(path) : s->team_m;
    s->part_n = s->team_n > 192 ? 128 : s->team_n;
    int registers = (s->team_m * s->team_n + s->part_m * s->part_n) / path->team_threads;
    int most = path->unit->result_registers;
    if (s->depth << shape->holds_pairs > GEMM_SCALE_BLOCK) return false;
    if (shape->b_step_scales > 1 && s->team_n % 32 && s->team_n > 32) return false;
    if (!path->stepwise_gemm) return !most || registers <= most;
    return shape->b_step_scales != 1 || registers <= most * 2 / tern_max(s->tiling.teams, 2);
}

/* Fills shared memory with stages, and what is left with store buffers. False if it doesn't fit. */
static bool fit(tern_gemm_schedule *s, const tern_gemm_tiles *family,
                const tern_gemm_shape *shape) {
    tern_tiling *t = &s->tiling;
    lay_out_slot(s, shape);
    bool has_buffers = t->path->copies->takes_maps && !shape->record_bytes;
    t->store_buffers = has_buffers;
    t->stages = family->stages ? family->stages : MOST_STAGES;
    while (!family->stages && t->stages > 3) {
        /* A second buffer is worth a fifth stage, unless teams play ping-pong and have time to
         * wait. */
        t->store_buffers = has_buffers * (t->stages > 4 && !t->is_ping_pong ? 2 : 1);
        if (tern_tiling_shared_bytes(t) <= shape->limits.shared_bytes) break;
        t->stages--;
    }
    for (tern_tiling more = *t; more.store_buffers && ++more.store_buffers <= MOST_STORE_BUFFERS &&
                                tern_tiling_shared_bytes(&more) <= shape->limits.shared_bytes;)
        *t = more;
    t->resident = family->resident;
    tern_limit_residents(t, &shape->limits);
    return tern_tiling_shared_bytes(t) <= shape->limits.shared_bytes &&
           tern_tiling_threads(t) <= shape->limits.max_threads;
}

/* False if fewer splits or teams do the same, or there are too many jobs to count. */
static bool share_out(tern_gemm_schedule *s, const tern_gemm_shape *shape) {
    int64_t cluster = 1 + s->tiling.is_clustered, steps = tern_divide_up(shape->k, s->depth);
    int64_t resident = s->tiling.resident
                           ? tern_max(shape->limits.units / cluster, 1) * s->tiling.resident
                           : MOST_GROUPS;
    int64_t height = s->block_m << (s->clustering == GEMM_CLUSTER_DOWN);
    int64_t groups = tern_min(shape->groups, shape->m);
    /* A group's last block is half empty, on the whole. */
    s->down = tern_max(tern_divide_up(shape->m + groups / 2 * height, height), groups);
    s->across = tern_divide_up(shape->n, s->block_n << (s->clustering == GEMM_CLUSTER_ACROSS));
    s->steps = tern_divide_up(steps, s->splits);
    s->jobs = s->down * s->across * shape->matrices * s->splits;
    s->groups = tern_min(s->jobs, resident) * cluster;
    bool is_useful = s->splits == 1 ||
                     (s->steps * (s->splits - 1) < steps && s->steps > 1 && !shape->cuts_depth &&
                      s->jobs * cluster <= 8 * (int64_t)shape->limits.units);
    return is_useful && (!s->tiling.is_ping_pong || s->jobs > resident) &&
           s->jobs <= (groups ? 1 << 28 : 1 << 30);
}

/* The cheapest candidate so far that costs more than `floor`. */
typedef struct {
    const tern_gemm_shape *shape;
    bool is_transposed;
    double floor;
    int seen;
    tern_gemm_schedule best;
} search;

static void try_splits(search *in, tern_gemm_schedule s) {
    for (s.splits = 1; s.splits <= MOST_SPLITS; s.splits += 1 + s.splits / 4) {
        if (!share_out(&s, in->shape)) continue;
        s.cycles = tern_gemm_cycles(in->shape, &s) * (1 + ++in->seen * 1e-12); /* no two tie */
        if (s.cycles > in->floor && (!in->best.jobs || s.cycles < in->best.cycles)) in->best = s;
    }
}

/* A small M takes smaller slots, and so more of them. A cluster's halves must have 8 rows. The
 * store buffers keep reads of the rest in bounds. */
static int rows_to_load(const tern_gemm_shape *shape, const tern_gemm_schedule *s) {
    bool can_omit = s->tiling.path->copies->takes_maps && s->block_m == 64 &&
                    !shape->a_by_columns && !shape->record_bytes;
    return can_omit && shape->m <= 48 ? (int)tern_divide_up(shape->m, 16) * 16 : s->block_m;
}

static bool has_whole_chunks(const tern_gemm_shape *shape) {
    return ((shape->a_by_columns ? shape->m : shape->k) |
            (shape->b_by_columns ? shape->n : shape->k)) %
               8 ==
           0;
}

static void try_family(search *in, const tern_datapath *path, const tern_gemm_tiles *f) {
    /* Ping-pong takes smaller blocks, whose loads then cost more than it saves. */
    if (f->ping_pong > 1 && tern_gemm_overflows_cache(in->shape)) return;
    tern_gemm_schedule s = {.tiling = {path, in->shape->dtype,
                                       f->teams_down * f->teams_across * f->ping_pong,
                                       .is_ping_pong = f->ping_pong > 1,
                                       .cuts_rows = in->shape->groups || in->shape->cuts_depth},
                            .team_m = f->team_m,
                            .teams_across = f->teams_across,
                            .block_m = f->teams_down * f->team_m,
                            .depth = f->depth};
    s.is_transposed = in->is_transposed;
    s.loaded_m = rows_to_load(in->shape, &s);
    s.tiling.has_whole_chunks = has_whole_chunks(in->shape);
    int widest = in->shape->epilogue > 1 ? f->widest_fused : f->widest;
    for (s.team_n = f->narrowest; s.team_n <= widest; s.team_n += 16) {
        s.block_n = s.teams_across * s.team_n;
        if (!fit(&s, f, in->shape) || (in->shape->is_stepwise && !choose_part(&s, in->shape)))
            continue;
        for (s.clustering = GEMM_ALONE;
             s.clustering <= (path->pipeline->has_clusters && !s.tiling.reads_slots
                                  ? GEMM_CLUSTER_ACROSS
                                  : GEMM_ALONE);
             s.clustering++) {
            s.tiling.is_clustered = s.clustering != GEMM_ALONE;
            bool is_partner_idle = s.clustering == GEMM_CLUSTER_DOWN
                                       ? in->shape->m <= s.block_m
                                       : s.tiling.is_clustered && in->shape->n <= s.block_n;
            /* Measured: groups of rows lose by sharing A. */
            if (!is_partner_idle && !(in->shape->groups && s.clustering == GEMM_CLUSTER_ACROSS))
                try_splits(in, s);
        }
    }
}

tern_gemm_shape tern_transposed_shape(tern_gemm_shape shape) {
    tern_gemm_shape turned = shape;
    turned.m = shape.n, turned.n = shape.m, turned.epilogue = shape.transposed_epilogue;
    turned.a_by_columns = shape.b_by_columns, turned.b_by_columns = shape.a_by_columns;
    for (int i = 0; i < 2; i++) turned.alignments[i] = shape.alignments[!i];
    return turned;
}

/* It has no jobs if there is no candidate of that rank. */
static tern_gemm_schedule find_candidate(const tern_limits *limits, const tern_gemm_shape *shape,
                                         int rank) {
    const tern_datapath *path = tern_next_datapath(limits, shape->dtype, NULL);
    const tern_gemm_tiles *families = shape->record_bytes ? path->packed_gemm
                                      : shape->is_stepwise && path->stepwise_gemm
                                          ? path->stepwise_gemm
                                          : path->gemm;
    tern_gemm_shape transposed = tern_transposed_shape(*shape);
    search in;
    in.best.cycles = 0;
    do {
        in = (search){.shape = shape, .floor = in.best.cycles};
        for (const tern_gemm_tiles *f = families; f->team_m; f++) try_family(&in, path, f);
        in.shape = &transposed, in.is_transposed = true;
        for (const tern_gemm_tiles *f = families; transposed.epilogue && f->team_m; f++)
            try_family(&in, path, f);
    } while (--rank > 0 && in.best.jobs);
    return in.best;
}

/* A search takes longer than a launch, and a model repeats a few shapes. */
static tern_gemm_schedule recall(const tern_limits *limits, const tern_gemm_shape *shape,
                                 int rank) {
    static _Thread_local struct {
        int ranks[REMEMBERED];
        tern_gemm_shape shapes[REMEMBERED];
        tern_gemm_schedule schedules[REMEMBERED];
        unsigned count;
    } known;
    for (unsigned i = 0; i < known.count && i < REMEMBERED; i++)
        if (known.shapes[i].n == shape->n && known.ranks[i] == rank &&
            !memcmp(&known.shapes[i], shape, sizeof *shape))
            return known.schedules[i];
    unsigned i = known.count++ % REMEMBERED;
    known.shapes[i] = *shape, known.ranks[i] = rank;
    return known.schedules[i] = find_candidate(limits, shape, rank);
}

static void name_candidate(tern_plan *plan, const tern_gemm_schedule *s) {
    static const char *const clusterings[] = {"", ", clusters down", ", clusters across"};
    snprintf(plan->candidate_name, sizeof plan->candidate_name,
             "%dx%dx%d, %d teams%s, %d stages%s, split %d%s", s->block_m, s->block_n, s->depth,
             s->tiling.teams, s->tiling.is_ping_pong ? " in ping-pong" : "", s->tiling.stages,
             clusterings[s->clustering], (int)s->splits, s->is_transposed ? ", transposed" : "");
}

tern_status tern_choose_gemm_schedule(tern_plan *plan, tern_gemm_shape shape,
                                      tern_gemm_schedule *schedule) {
    const tern_limits *limits = plan->limits;
    shape.limits = *limits;
    schedule->jobs = 0;
    int rank = tern_wanted_rank(plan, &shape, offsetof(tern_gemm_shape, limits));
    if (rank) *schedule = recall(limits, &shape, rank);
    if (!schedule->jobs)
        *schedule = recall(limits, &shape, 1);
    else if (plan->candidate)
        name_candidate(plan, schedule);
    TERN_REQUIRE(
        schedule->jobs,
        "no tiles fit both this product and the device's %d threads and %d bytes of shared memory",
        limits->max_threads, limits->shared_bytes);
    return TERN_OK;
}
