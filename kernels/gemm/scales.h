/* The scales of fp8 factors, as a team meets them. A's go by rows. B's go by columns, in runs of
 * B_SCALE_RUN, or if that is 0 there is one for each SPAN of the team's columns. */
#define SPAN TK_MIN(TEAM_N & -TEAM_N, GEMM_SCALE_BLOCK)
#define SCALED_N (PART_N ? PART_N : TK_MIN(SPAN, 64))

/* One factor's, from the team's corner on. */
typedef struct {
    TK_GLOBAL const float *matrix;
    gemm_scale how;
    int first;
} scale_source;

typedef struct {
    float rows[TK_ROWS(TEAM_M)], spans[TEAM_N / SPAN];
} step_scales;

typedef struct {
    float columns[TK_COLUMNS(SCALED_N)];
} column_scales;

/* A read takes longer than a step. So the lanes that share rows each read the scales of a different
 * step, a round of TK_ROW_LANES steps before those are needed, and pass them around. */
typedef struct {
    scale_source a, b;
    int step; /* the next, counted from the first of all splits */
    int lane; /* that has the next step's scales, in `round` */
    step_scales now, round, next_round;
} team_scales;

#define STEP_TERMS (DEPTH * TERMS_IN_ELEMENT)

TK_FUNCTION scale_source scale_source_of(TK_GLOBAL const float *base, gemm_scale how, tk_place at,
                                         int first) {
    at.row = at.column = 0;
    scale_source s = {base + tk_index_of(tk_view_of(0, how.layout), 1, at), how, first};
    return s;
}

/* Past the edges it gives the last run, for sums that are 0 or are never stored. */
TK_FUNCTION TK_GLOBAL const float *scale_at(const scale_source *s, int run, int index, int depth) {
    const tk_matrix *m = &s->how.layout;
    return s->matrix +
           TK_MIN((s->first + index) >> (run > 1 ? 0 : (int)s->how.shift), m->rows - run) *
               (run > 1 ? 1 : m->row_stride) +
           TK_MIN((int)((u32)depth / GEMM_SCALE_BLOCK), m->columns - 1) * m->column_stride;
}

/* Those that apply `when`, and 1 for the rest. */
TK_FUNCTION step_scales read_scales(const team_scales *s, int when, int depth) {
    step_scales read;
    TK_TILE_EACH (r, TK_ROWS(TEAM_M))
        read.rows[r] = A_SCALING == when ? *scale_at(&s->a, 1, tk_sums_row(r), depth) : 1;
    TK_EACH (i, TEAM_N / SPAN)
        read.spans[i] =
            B_SCALING == when && !B_SCALE_RUN ? *scale_at(&s->b, 1, i * SPAN, depth) : 1;
    return read;
}

TK_FUNCTION column_scales read_column_scales(const team_scales *s, int when, int left, int depth) {
    const int run = TK_MAX(TK_MIN(B_SCALE_RUN, TK_SUMS_RUN), 1);
    column_scales read;
    TK_TILE_EACH (i, TK_COLUMNS(SCALED_N) / run)
        if (B_SCALING == when && B_SCALE_RUN)
            tk_load(TK_F32, run, scale_at(&s->b, run, left + tk_sums_column(i * run), depth), 0,
                    read.columns + i * run);
        else
            TK_EACH (j, run) read.columns[i * run + j] = 1;
    return read;
}

TK_FUNCTION int row_lane(void) { return (int)((u32)tk_thread() % TK_ROW_LANES); }

TK_FUNCTION step_scales read_round(const team_scales *s, int step) {
    return read_scales(s, GEMM_SCALED_BY_STEPS, (step + row_lane()) * STEP_TERMS);
}

TK_FUNCTION team_scales scales_of(const cursor *c, tk_place corner, SCALE_PARAMETERS) {
    team_scales s = {scale_source_of(a_scale, a_scaling, c->block, corner.row),
                     scale_source_of(b_scale, b_scaling, matrix_of_b(c), corner.column),
                     c->first / DEPTH};
    s.next_round = read_round(&s, s.step);
    int thread = tk_thread() % TK_TEAM_THREADS;
    if (A_SCALING == GEMM_SCALED_ONCE)
        tk_prefetch(scale_at(&s.a, 1, thread * TEAM_M / TK_TEAM_THREADS, 0));
    if (B_SCALING == GEMM_SCALED_ONCE)
        tk_prefetch(scale_at(&s.b, 1, thread * TEAM_N / TK_TEAM_THREADS, 0));
    return s;
}

TK_FUNCTION float from_lane(const team_scales *s, float x) {
    return TK_ROW_LANES > 1 ? tk_subgroup_xor(x, row_lane() ^ s->lane) : x;
}

TK_FUNCTION void start_step(team_scales *s) {
    if (!s->lane) s->round = s->next_round;
    TK_TILE_EACH (r, TK_ROWS(TEAM_M))
        s->now.rows[r] = A_SCALING == GEMM_SCALED_BY_STEPS ? from_lane(s, s->round.rows[r]) : 1;
    TK_EACH (i, TEAM_N / SPAN)
        s->now.spans[i] =
            B_SCALING == GEMM_SCALED_BY_STEPS && !B_SCALE_RUN ? from_lane(s, s->round.spans[i]) : 1;
    s->step++, s->lane = (int)((u32)(s->lane + 1) % TK_ROW_LANES);
}

/* Not in the step that takes the last round's: the compiler would hold both, and wait to copy. */
TK_FUNCTION void read_next_round(team_scales *s) {
    const int lane = 2 % TK_ROW_LANES;
    if (s->lane == lane)
        s->next_round = read_round(s, s->step + (TK_ROW_LANES - lane) % TK_ROW_LANES);
}

TK_FUNCTION column_scales step_column_scales(const team_scales *s, int left) {
    return read_column_scales(s, GEMM_SCALED_BY_STEPS, left, (s->step - 1) * STEP_TERMS);
}

/* The part lies at (top, left) of the team's sums. */
TK_FUNCTION void add_part(float *sums, const float *part, int top, int left, const team_scales *s,
                          const column_scales *of) {
    TK_TILE_EACH (r, TK_ROWS(PART_M))
        TK_TILE_EACH (c, TK_COLUMNS(PART_N)) {
            int row = TK_ROWS(top) + r, column = TK_COLUMNS(left) + c;
            float *sum = sums + row * TK_COLUMNS(TEAM_N) + column;
            *sum = tk_fma(part[r * TK_COLUMNS(PART_N) + c] * of->columns[c],
                          s->now.rows[row] * s->now.spans[column / TK_COLUMNS(SPAN)], *sum);
        }
}

TK_FUNCTION void scale_sums(float *sums, const team_scales *s) {
    if (A_SCALING != GEMM_SCALED_ONCE && B_SCALING != GEMM_SCALED_ONCE) return;
    step_scales once = read_scales(s, GEMM_SCALED_ONCE, 0);
    TK_EACH (i, TEAM_N / SCALED_N) {
        column_scales of = read_column_scales(s, GEMM_SCALED_ONCE, i * SCALED_N, 0);
        TK_TILE_EACH (r, TK_ROWS(TEAM_M))
            TK_TILE_EACH (c, TK_COLUMNS(SCALED_N)) {
                int column = TK_COLUMNS(i * SCALED_N) + c;
                sums[r * TK_COLUMNS(TEAM_N) + column] *=
                    once.rows[r] * once.spans[column / TK_COLUMNS(SPAN)] * of.columns[c];
            }
    }
}
