/* Which block of the output a job is, and which of its terms. */
#include "common/indexing.h"
#include "gemm/params.h"

#define GROUPS_ROWS (GROUPING == GEMM_GROUPS_ROWS)
#define GROUPS_DEPTH (GROUPING == GEMM_GROUPS_DEPTH)

typedef struct {
    gemm_params p;
    TK_GLOBAL const gemm_span *spans;
} job_list;

typedef struct {
    int job, split;
    tk_place block;
    int first, steps; /* of the depth */
    int group, end;   /* of a grouped product */
} cursor;

TK_FUNCTION int first_job(void) { return tk_group_by_cache() / TK_CLUSTER; }
TK_FUNCTION int job_stride(void) { return tk_groups() / TK_CLUSTER; }
TK_FUNCTION int job_count(const job_list *all) {
    return GROUPS_ROWS ? all->spans[-1].end * all->p.jobs : all->p.jobs;
}

/* The matrix of B, or of its scales, that the job takes. */
TK_FUNCTION tk_place matrix_of_b(const cursor *c) {
    tk_place at = c->block;
    if (GROUPS_ROWS) at.outer[1] = c->group;
    return at;
}

/* Jobs go down a band and then along it, so that those that run together share their operands in
 * the cache. Gives the job's matrix and split. */
TK_FUNCTION int place_in_band(const job_list *all, int job, int *down, int *across) {
    const gemm_params *p = &all->p;
    if (GROUPS_ROWS) {
        int split = tk_take(&job, p->splits);
        gemm_span near = all->spans[tk_divide(job, p->across)];
        u32 in_band = job - near.band_first * (int)p->across.value;
        *down = near.band_first + (int)(in_band % near.band_height);
        *across = (int)(in_band / near.band_height);
        return split;
    }
    int band = tk_take(&job, p->matrix_jobs);
    *across = tk_take(&band, p->band_jobs);
    *down = tk_take(across, band == p->last_band ? p->band_height[1] : p->band_height[0]) +
            band * (int)p->band_height[0].value;
    return job;
}

/* Fills in the cursor from its job; false past the last. */
TK_FUNCTION int locate(cursor *c, const job_list *all) {
    if (c->job >= job_count(all)) return 0;
    int down, across, matrix = place_in_band(all, c->job, &down, &across);
    int partner = (int)((u32)tk_group() % TK_CLUSTER);
    c->split = tk_take(&matrix, all->p.splits);
    c->block.outer[1] = tk_take(&matrix, all->p.inner_count);
    c->block.outer[0] = matrix;
    c->block.row = (CLUSTERING == GEMM_CLUSTER_DOWN ? 2 * down + partner : down) * BLOCK_M;
    c->block.column = (CLUSTERING == GEMM_CLUSTER_ACROSS ? 2 * across + partner : across) * BLOCK_N;
    c->steps = all->p.steps, c->first = c->split * c->steps * DEPTH;
    if (!GROUPING) return 1;

    gemm_span span = all->spans[GROUPS_ROWS ? down : c->block.outer[1]];
    c->group = span.group, c->end = span.end;
    if (GROUPS_ROWS) {
        c->block.row = span.first + (CLUSTERING == GEMM_CLUSTER_DOWN ? partner * BLOCK_M : 0);
        c->steps *= span.has_terms;
    } else {
        c->first = span.first, c->steps = (span.end - span.first + DEPTH - 1) / DEPTH;
    }
    return 1;
}

/* Of a job that may be past the last. */
TK_FUNCTION int steps_of(int job, const job_list *all) {
    cursor c = {job};
    return !GROUPING ? all->p.steps : locate(&c, all) ? c.steps : 0;
}
