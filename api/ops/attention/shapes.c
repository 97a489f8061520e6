#include "api/ops/attention/shapes.h"

#include "kernels/attention/params.h"

#include <stdio.h>

enum { LONG_WALK = 1536 }; /* keys */

typedef struct {
    const tern_limits *limits;
    const tern_attention_problem *problem;
    int64_t rows;
    bool is_backward, may_add_dq, loads_mask;
} request;

static int round_up(int64_t n, int step) { return (int)tern_divide_up(n, step) * step; }
static int rounded_head(int64_t head) { return round_up(head, head > 128 ? 64 : 32); }

static void share_out_dq(tern_attention_shape *s, int dq_m) {
    int across = s->tiling.teams * dq_m / s->columns;
    s->dq_m = dq_m;
    const tern_matrix_unit *unit = s->tiling.path->unit;
    s->dq_n = round_up(s->head / across, unit->column_step);
    if (unit->starts_at_panels) s->dq_n = s->dq_n <= 32 ? 32 : round_up(s->dq_n, 64);
    s->dq_width = across * s->dq_n;
}

static int mask_tile_bytes(const tern_attention_shape *s, const request *r) {
    int size = (int)tern_dtype_size(r->problem->mask.dtype);
    int of_queries = tern_tile_bytes(s->tiling.path, s->block, s->columns * size / 2),
        of_keys = tern_tile_bytes(s->tiling.path, s->columns, s->block * size / 2);
    return !s->loads_mask ? 0 : r->is_backward ? (int)tern_max(of_queries, of_keys) : of_queries;
}

static int widened_bytes(const tern_attention_shape *s) {
    const tern_datapath *path = s->tiling.path;
    int keys = tern_tile_bytes(path, s->columns, s->head),
        values = tern_tile_bytes(path, s->columns, s->value_head);
    return !s->widens_in_room     ? 0
           : path->unit->is_async ? keys + values
                                  : (int)tern_max(keys, values);
}

/* See kernels/attention/params.h for the room. */
static void lay_out(tern_attention_shape *s, const request *r) {
    tern_tiling *t = &s->tiling;
    int keys = tern_tile_bytes(t->path, s->columns, s->head >> s->widens_in_room);
    int values = tern_tile_bytes(t->path, s->columns, s->value_head >> s->widens_in_room);
    int words = r->is_backward ? STAT_WORDS(s->columns, tern_stat_kinds(r->problem))
                               : r->problem->drops * s->columns;
    t->slot_bytes = s->part          ? tern_tile_bytes(t->path, s->columns + s->block, s->part)
                    : r->is_backward ? keys + values + mask_tile_bytes(s, r)
                                     : (int)tern_max(tern_max(keys, values), mask_tile_bytes(s, r));
    bool has_rows = !s->part && !(s->q_in_registers && t->path->copies->loads_operands);
    s->ds_at = !has_rows ? 0
                         : tern_tile_bytes(t->path, s->block, s->head) +
                               (r->is_backward && !s->values_in_registers) *
                                   tern_tile_bytes(t->path, s->block, s->value_head);
    int ds_tiles = !s->dq_m ? 0 : t->path->pipeline->is_staged ? 1 : 2;
    s->team_rooms_at =
        s->ds_at + ds_tiles * tern_tile_bytes(t->path, s->block, s->columns) + widened_bytes(s);
    s->words_at = s->team_rooms_at + (1 + r->is_backward) * t->teams *
                                         tern_team_room_bytes(t->path, s->team_m, s->columns);
    s->mailbox_at = s->words_at + t->stages * words * 4;
    t->room_bytes = s->mailbox_at + t->has_mailbox * MAILBOX_BYTES;
}

/* Buffers for stores are worth more than a stage, but for the stages that keep two steps in flight.
 */
static int fewest_buffers(const tern_attention_shape *s) {
    int stages = s->tiling.stages;
    return !s->is_backward ? (stages > 4) * 2 : stages > 3 ? 2 : stages > 2;
}

/* A producer can't widen what it loads. Its teams would each widen all of it, or else lose their
 * turns, so it serves only rows that one team has room for. */
static bool fit_fp8(tern_attention_shape *s, const request *r) {
    const tern_attention_problem *p = r->problem;
    const tern_datapath *path = s->tiling.path;
    s->widens_in_room = (path->copies->is_async || path->pipeline->is_staged) &&
                        !path->unit->widens_tiles && !s->part &&
                        (p->head | p->value_head) % 16 == 0 && tern_is_loadable(p->args.k) &&
                        tern_is_loadable(p->args.v);
    s->tiling.reads_slots = true;
    if (path->pipeline->is_staged) return s->widens_in_room; /* only loads can write its slots */
    return !path->pipeline->has_producer || (s->widens_in_room && s->tiling.teams == 1 &&
                                             r->rows <= s->block && !p->args.batch_invariant);
}

/* A staged ring's second stage only saves a barrier, which is worth less than a resident group. */
static int most_shared_bytes(const tern_attention_tiles *e, const tern_tiling *t,
                             const tern_limits *limits) {
    if (!(e->style & TERN_ALL_RESIDENT) && (!t->path->pipeline->is_staged || t->stages == 1))
        return limits->shared_bytes;
    return (int)tern_min(limits->shared_bytes,
                         limits->unit_shared_bytes / t->resident - limits->reserved_bytes);
}

/* A soft cap's derivatives take as many registers as the scores. */
static bool can_pair(const tern_datapath *path, const tern_attention_tiles *e, const request *r) {
    const tern_attention_problem *p = r->problem;
    return r->may_add_dq && rounded_head(p->head) == rounded_head(p->value_head) &&
           !tern_has_masks(p) && !p->page && !p->functions.score &&
           (p->args.softcap == 0 || e->team_m * e->columns <= 32 * path->team_threads);
}

static bool fit(const tern_datapath *path, const tern_attention_tiles *e, const request *r,
                tern_attention_shape *s) {
    const tern_attention_problem *p = r->problem;
    tern_dtype dtype = p->args.q->dtype;
    const tern_matrix_unit *unit = path->unit;
    bool is_busy = p->drops || p->functions.tensor_count || (p->mask.dtype && !r->loads_mask);
    if (e->style & TERN_ONLY_PLAIN &&
        (is_busy || tern_has_masks(p) || p->args.softcap > 0 || p->functions.score || p->page))
        return false;
    if (e->style & TERN_VALUES_IN_REGISTERS && (tern_has_masks(p) || p->page)) return false;
    bool is_in_pairs = e->style & TERN_IN_PAIRS;
    if (is_in_pairs && !can_pair(path, e, r)) return false;
    *s = (tern_attention_shape){
        .tiling = {path, dtype, e->teams, .resident = e->resident,
                   .cuts_rows = p->args.query_starts || p->args.key_counts || p->page,
                   .has_mailbox = path->pipeline->has_producer,
                   .reads_slots = r->is_backward || p->drops || r->loads_mask,
                   .has_lean_producer = r->is_backward,
                   .has_whole_chunks = (p->head | p->value_head) % 8 == 0},
        .team_m = e->team_m,
        .block = e->teams * e->team_m >> is_in_pairs,
        .columns = e->columns,
        .head = rounded_head(p->head),
        .value_head = rounded_head(p->value_head),
        .is_backward = r->is_backward,
        .is_in_pairs = is_in_pairs,
        .loads_mask = r->loads_mask,
        .values_in_registers = e->style & TERN_VALUES_IN_REGISTERS,
        .q_in_registers =
            e->style & TERN_Q_IN_REGISTERS &&
            (path->copies->loads_operands || (!is_busy && !p->page && p->args.softcap == 0))};
    tern_tiling *t = &s->tiling;
    if (tern_max(s->head, s->value_head) > e->widest ||
        tern_tiling_threads(t) > r->limits->max_threads ||
        (path->copies->takes_maps && p->page % 8))
        return false;
    if (e->style & TERN_IN_PARTS)
        s->part = unit->widens_tiles || (s->head | s->value_head) % 64 ? 32 : 64;
    if (!r->is_backward) s->value_head = (int)tern_min(s->value_head, WIDEST_RESULT);
    if (r->loads_mask && (s->part || unit->widens_tiles || p->fp8)) return false;
    if (p->fp8 && !fit_fp8(s, r)) return false;
    int registers = (s->head + s->value_head) * s->block / e->teams / path->team_threads;
    s->finds_both = !unit->result_registers ||
                    registers + p->drops * unit->dropout_registers <= unit->result_registers;
    if (e->dq_m && r->may_add_dq && s->finds_both) share_out_dq(s, e->dq_m);
    /* Forward may hold K, the mask and V at once. */
    int fewest = r->loads_mask && !r->is_backward && path->pipeline->has_producer
                     ? 4
                     : 2 - path->pipeline->is_staged;
    for (t->stages = e->most_stages; t->stages >= tern_min(e->most_stages, fewest); t->stages--) {
        for (int buffers = 2; buffers >= fewest_buffers(s); buffers--) {
            t->store_buffers = buffers;
            lay_out(s, r);
            if (tern_tiling_shared_bytes(t) <= most_shared_bytes(e, t, r->limits))
                return tern_limit_residents(t, r->limits), true;
        }
    }
    return false;
}

/* Roughly, for an average query. */
static int64_t keys_seen(const tern_attention_problem *p) {
    int64_t keys = p->keys / (p->args.key_starts ? tern_max(p->sequences, 1) : 1);
    if (p->args.causal && p->queries > keys / 2) keys /= 2;
    return p->args.window_left < 0 ? keys : tern_min(keys, p->args.window_left);
}

static bool suits(const tern_attention_tiles *e, const request *r) {
    const tern_attention_problem *p = r->problem;
    if (p->args.batch_invariant) return true;
    int64_t all_rows = p->samples * p->kv_heads * p->members * p->queries;
    return r->rows >= e->suits &&
           !(e->style & TERN_FOR_MANY_JOBS && all_rows / e->teams / e->team_m < r->limits->units) &&
           !(e->style & TERN_FOR_LONG_WALKS && keys_seen(p) < LONG_WALK);
}

/* Those that suit the call rank first. False if there is no candidate of that rank. */
static bool find_candidate(const request *r, int rank, tern_attention_shape *s) {
    for (const tern_datapath *path = NULL;
         (path = tern_next_datapath(r->limits, r->problem->args.q->dtype, path));) {
        const tern_attention_tiles *tiles =
            r->is_backward ? path->attention_backward : path->attention_forward;
        int fitting = 0;
        for (int is_suited = 1; is_suited >= 0; is_suited--)
            for (const tern_attention_tiles *e = tiles; e->teams; e++)
                if (suits(e, r) == is_suited && fit(path, e, r, s) && ++fitting == rank)
                    return true;
        if (fitting) break;
    }
    return false;
}

/* Whether its rows can be loaded as tiles, wherever they start. The other way reads each element.
 */
static bool has_loadable_mask(const tern_attention_problem *p) {
    const tern_tensor *mask = &p->mask;
    return mask->dtype && !p->args.query_starts && !p->args.batch_invariant &&
           tern_stride(mask, 2) && p->keys * (int64_t)tern_dtype_size(mask->dtype) % 16 == 0 &&
           tern_is_loadable(mask);
}

/* Saved ranks are for one shape, so they would make an invariant call's bits depend on that. */
static int wanted_rank(tern_plan *plan, const request *r) {
    const tern_attention_problem *p = r->problem;
    const tern_attention_args *a = &p->args;
    if (a->batch_invariant) return plan->candidate;
    const int64_t problem[] = {a->q->dtype,
                               p->samples,
                               p->kv_heads,
                               p->members,
                               p->queries,
                               p->keys,
                               p->head,
                               p->value_head,
                               p->sequences,
                               p->page,
                               p->mask.dtype,
                               p->blocks.dtype,
                               p->drops,
                               a->causal,
                               a->window_left,
                               a->window_right,
                               a->softcap > 0,
                               a->key_counts != NULL,
                               a->functions != NULL,
                               r->problem->fp8,
                               r->is_backward,
                               r->may_add_dq};
    return tern_wanted_rank(plan, problem, sizeof problem);
}

static tern_status choose(tern_plan *plan, request r, bool may_load_mask, tern_attention_shape *s) {
    int rank = wanted_rank(plan, &r);
    if (rank && !find_candidate(&r, rank, s)) rank = 0;
    TERN_REQUIRE(rank || find_candidate(&r, 1, s),
                 "no tiles fit the device's %d threads and %d bytes of shared memory",
                 r.limits->max_threads, r.limits->shared_bytes);
    /* The mask's tiles are worth narrower steps, but not fewer teams. */
    tern_attention_shape with_mask;
    r.loads_mask = true;
    if (may_load_mask && has_loadable_mask(r.problem) &&
        find_candidate(&r, (int)tern_max(rank, 1), &with_mask) &&
        with_mask.tiling.path == s->tiling.path && with_mask.block == s->block &&
        !with_mask.dq_m == !s->dq_m)
        *s = with_mask;
    if (rank && plan->candidate)
        snprintf(plan->candidate_name, sizeof plan->candidate_name,
                 "%dx%d, %d teams, %d stages%s%s%s", s->block, s->columns, s->tiling.teams,
                 s->tiling.stages,
                 s->part          ? ", in parts"
                 : s->is_in_pairs ? ", in pairs"
                                  : "",
                 s->q_in_registers ? ", queries in registers" : "", s->dq_m ? ", one pass" : "");
    return TERN_OK;
}

tern_status tern_choose_forward_shape(tern_plan *plan, const tern_attention_problem *p,
                                      int64_t rows, bool packs_gqa, tern_attention_shape *shape) {
    return choose(plan, (request){plan->limits, p, rows, false, false, false}, !packs_gqa, shape);
}

tern_status tern_choose_backward_shape(tern_plan *plan, const tern_attention_problem *p,
                                       bool may_add_dq, tern_attention_shape *shape) {
    return choose(plan, (request){plan->limits, p, p->keys, true, may_add_dq, false}, true, shape);
}
