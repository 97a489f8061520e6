#include "api/ops/attention/shapes.h"

#include "kernels/attention/params.h"

#include <stdio.h>

enum { PART = 32, MOST_RESULT_REGISTERS = 128, DRAW_REGISTERS = 8 };
enum { OVERLAPS = 1, QUERIES_IN_REGISTERS = 2, IN_PARTS = 4 };

/* The first that fits a call is its choice, but for one that suits only more rows than it has. */
typedef struct {
    int teams, team_m, columns, most_stages, resident;
    int widest; /* head that leaves it registers */
    int suits;  /* the fewest rows */
    int style, dq_m;
} entry;

/* clang-format off */
static const entry *const forward_entries[] = {
    /*  teams  m columns stages resident widest suits */
    [TERN_WGMMA] = (const entry[]){
        {2, 64, 128, 6, 1, 128, 65, OVERLAPS | QUERIES_IN_REGISTERS, 0},
        {2, 64,  64, 6, 1, 256, 65, OVERLAPS, 0},
        {1, 64, 128, 6, 1, 128,  0, OVERLAPS | QUERIES_IN_REGISTERS, 0},
        {1, 64,  64, 6, 1, 256,  0, OVERLAPS, 0},
        {0}},
    [TERN_MMA] = (const entry[]){
        {4, 32,  64, 3, 2, 128, 129, 0, 0},
        {4, 16,  64, 3, 2, 256, 17, 0, 0},
        {1, 16,  64, 4, 3, 256,  0, 0, 0},
        {0}},
    [TERN_MFMA] = (const entry[]){
        {4, 32,  64, 2, 1, 128, 65, 0, 0},
        {4, 16,  32, 2, 1, 256, 17, 0, 0},
        {1, 16,  32, 2, 2, 256,  0, 0, 0},
        {0}},
    [TERN_GPU_FMA] = (const entry[]){
        {4, 16,  32, 2, 2, 128, 17, 0, 0},
        {4, 16,  32, 1, 2, 256, 17, IN_PARTS, 0},
        {1, 16,  32, 2, 4, 256,  0, IN_PARTS, 0},
        {0}},
    [TERN_CPU_FMA] = (const entry[]){
        {1, 32,  32, 1, 1, 256,  9, 0, 0},
        {1, 64,  32, 1, 1, 256,  9, IN_PARTS, 0},
        {1,  8,  32, 2, 1, 256,  0, IN_PARTS, 0},
        {0}},
};

static const entry *const backward_entries[] = {
    [TERN_WGMMA] = (const entry[]){
        {2, 64,  64, 4, 1, 256, 0, 0, 64},
        {1, 64,  64, 4, 1, 256, 0, 0,  0},
        {0}},
    [TERN_MMA] = (const entry[]){
        {4, 32,  32, 2, 2,  64, 0, 0, 32},
        {8, 16,  64, 2, 1, 256, 0, 0, 32},
        {4, 16,  32, 2, 2, 256, 0, 0, 32},
        {2, 16,  32, 2, 2, 256, 0, 0,  0},
        {0}},
    [TERN_MFMA] = (const entry[]){
        {4, 16,  32, 1, 1, 256, 0, 0,  0},
        {4, 16,  32, 2, 1, 256, 0, IN_PARTS, 0},
        {4, 16,  32, 2, 1,  64, 0, 0, 16},
        {0}},
    [TERN_GPU_FMA] = (const entry[]){
        {4, 16,  32, 2, 1, 128, 0, 0, 16},
        {4, 16,  32, 1, 2, 256, 0, IN_PARTS, 0},
        {1, 16,  32, 2, 4, 256, 0, IN_PARTS, 0},
        {0}},
    [TERN_CPU_FMA] = (const entry[]){
        {1, 32,  32, 1, 1, 256, 0, IN_PARTS, 0},
        {1, 16,  32, 1, 1,  32, 0, 0, 32},
        {0}},
};
/* clang-format on */

typedef struct {
    const tern_limits *limits;
    const tern_attention_problem *problem;
    int64_t rows;
    bool is_backward, may_add_dq;
} request;

static int round_up(int64_t n, int step) { return (int)tern_divide_up(n, step) * step; }
static int rounded_head(int64_t head) { return round_up(head, head > 128 ? 64 : 32); }

static void share_out_dq(tern_attention_shape *s, int dq_m) {
    int across = s->tiling.teams * dq_m / s->columns;
    s->dq_m = dq_m;
    s->dq_n = round_up(s->head / across, s->tiling.unit == TERN_MMA ? 16 : 32);
    if (s->tiling.unit == TERN_WGMMA && s->dq_n > 32)
        s->dq_n = round_up(s->dq_n, 64); /* whole panels */
    s->dq_width = across * s->dq_n;
}

/* The room has the job's own tiles, two tiles of dS, the teams' rooms, and each slot's notes. */
static void lay_out(tern_attention_shape *s, const request *r) {
    tern_tiling *t = &s->tiling;
    int keys = tern_tile_bytes(t->unit, s->columns, s->head);
    int values = tern_tile_bytes(t->unit, s->columns, s->value_head);
    int words = r->is_backward ? NOTE_WORDS(s->columns, tern_note_kinds(r->problem))
                               : r->problem->drops * s->columns;
    t->slot_bytes = s->part          ? tern_tile_bytes(t->unit, s->columns + s->block, s->part)
                    : r->is_backward ? keys + values
                                     : (int)tern_max(keys, values);
    s->slopes_at = s->part ? 0
                           : tern_tile_bytes(t->unit, s->block, s->head) +
                                 r->is_backward * tern_tile_bytes(t->unit, s->block, s->value_head);
    s->team_rooms_at =
        s->slopes_at + (s->dq_m ? 2 * tern_tile_bytes(t->unit, s->block, s->columns) : 0);
    s->notes_at = s->team_rooms_at + (1 + r->is_backward) * t->teams *
                                         tern_team_room_bytes(t->unit, s->team_m, s->columns);
    t->room_bytes = s->notes_at + t->stages * words * 4;
}

static bool fit(const entry *e, const request *r, tern_attention_shape *s) {
    const tern_attention_problem *p = r->problem;
    tern_dtype dtype = p->args.q->dtype;
    tern_tile_unit unit = tern_tile_unit_of(r->limits, dtype);
    *s = (tern_attention_shape){
        .tiling = {unit, dtype, e->teams, .resident = e->resident,
                   .cuts_rows = p->args.query_starts || p->args.key_counts,
                   .reads_slots = r->is_backward || p->drops,
                   .has_lean_loader = r->is_backward && unit == TERN_WGMMA,
                   .has_whole_chunks = unit == TERN_MMA && (p->head | p->value_head) % 8 == 0},
        .team_m = e->team_m,
        .block = e->teams * e->team_m,
        .columns = e->columns,
        .part = e->style & IN_PARTS ? PART : 0,
        .head = rounded_head(p->head),
        .value_head = rounded_head(p->value_head),
        .overlaps = e->style & OVERLAPS,
        .queries_in_registers = e->style & QUERIES_IN_REGISTERS && !p->drops};
    tern_tiling *t = &s->tiling;
    if (tern_max(s->head, s->value_head) > e->widest ||
        tern_tiling_threads(t) > r->limits->max_threads)
        return false;
    int registers = (s->head + s->value_head) * e->team_m / tern_team_threads(unit);
    if (unit == TERN_GPU_FMA && p->drops) registers += DRAW_REGISTERS; /* it has none to spare */
    s->finds_both = unit == TERN_CPU_FMA || registers <= MOST_RESULT_REGISTERS;
    if (e->dq_m && r->may_add_dq && s->finds_both) share_out_dq(s, e->dq_m);
    for (t->stages = e->most_stages; t->stages >= tern_min(e->most_stages, 2); t->stages--) {
        /* A second buffer for stores is worth more than a fourth stage. */
        for (int buffers = 2; buffers >= (t->stages > 3 ? 2 : 1); buffers--) {
            t->store_buffers = unit == TERN_WGMMA ? buffers : 0;
            lay_out(s, r);
            if (tern_tiling_shared_bytes(t) <= r->limits->shared_bytes)
                return tern_limit_residents(t, r->limits), true;
        }
    }
    return false;
}

/* Those that suit the rows rank first. False if there is no candidate of that rank. */
static bool find_candidate(const request *r, int rank, tern_attention_shape *s) {
    tern_tile_unit unit = tern_tile_unit_of(r->limits, r->problem->args.q->dtype);
    const entry *entries = (r->is_backward ? backward_entries : forward_entries)[unit];
    for (int suits = 1; suits >= 0; suits--)
        for (const entry *e = entries; e->teams; e++)
            if ((r->rows >= e->suits) == suits && fit(e, r, s) && --rank == 0) return true;
    return false;
}

static tern_status choose(tern_plan *plan, request r, tern_attention_shape *s) {
    if (plan->candidate && find_candidate(&r, plan->candidate, s)) {
        snprintf(plan->candidate_name, sizeof plan->candidate_name,
                 "%dx%d, %d teams, %d stages%s%s%s%s", s->block, s->columns, s->tiling.teams,
                 s->tiling.stages, s->part ? ", in parts" : "", s->overlaps ? ", overlapping" : "",
                 s->queries_in_registers ? ", queries in registers" : "",
                 s->dq_m ? ", one pass" : "");
        return TERN_OK;
    }
    TERN_REQUIRE(find_candidate(&r, 1, s),
                 "no tiles fit the device's %d threads and %d bytes of shared memory",
                 r.limits->max_threads, r.limits->shared_bytes);
    return TERN_OK;
}

tern_status tern_choose_forward_shape(tern_plan *plan, const tern_attention_problem *p,
                                      int64_t rows, tern_attention_shape *shape) {
    return choose(plan, (request){plan->limits, p, rows, false, false}, shape);
}

tern_status tern_choose_backward_shape(tern_plan *plan, const tern_attention_problem *p,
                                       bool may_add_dq, tern_attention_shape *shape) {
    return choose(plan, (request){plan->limits, p, p->keys, true, may_add_dq}, shape);
}
