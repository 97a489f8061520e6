/* Each primitive of the tile layer, through the kernels of tiles.tk. Inputs are small integers, so
 * results are exact. Clusters and ping-pong are in gemm.c's candidates. */
#include "api/ops/common/tiles.h"
#include "api/runtime/device.h"
#include "api/runtime/kernel_table.h"
#include "tests/suite/suite.h"

__asm__(".pushsection .rodata\ntiles_source: .incbin \"" TILES_SOURCE "\"\n.byte 0\n.popsection");
extern const char tiles_source[] __attribute__((visibility("hidden")));

enum { POSITIONS, PRODUCT };

typedef struct {
    int kernel, team_m, width, depth, steps;
    bool a_by_columns, b_by_columns, chains, reduces;
    tern_tiling tiling;
    const tern_tensor *a, *b, *c, *out; /* matrices */
} setting;

static const tern_tensor *as_stack(const tern_tensor *matrix, tern_tensor *stack) {
    if (!matrix) return NULL;
    OK(tern_tensor_broadcast(matrix, SHAPE(1, 1, matrix->shape[0], matrix->shape[1]), stack));
    return stack;
}

static void pass(tern_launch *launch, const setting *s, const tern_tensor *matrix, bool by_columns,
                 int size, int depth) {
    tern_pass_input(launch, &s->tiling, as_stack(matrix, &(tern_tensor){0}),
                    by_columns ? depth : size, by_columns ? size : depth, false);
}

static tern_status plan_test(tern_plan *plan, const void *args) {
    const setting *s = args;
    tern_tensor out;
    bool is_bulk = tern_stores_in_bulk(&s->tiling, as_stack(s->out, &out));
    tern_launch *launch = tern_add_tiled_launch(plan, "test", &s->tiling, 1);
    const tern_definition definitions[] = {{"KERNEL", s->kernel},
                                           {"TEAM_M", s->team_m},
                                           {"WIDTH", s->width},
                                           {"DEPTH", s->depth},
                                           {"STEPS", s->steps},
                                           {"A_BY_COLUMNS", s->a_by_columns},
                                           {"B_BY_COLUMNS", s->b_by_columns},
                                           {"CHAINS", s->chains},
                                           {"REDUCES", s->reduces},
                                           {"OUT_TYPE", s->out->dtype},
                                           {"IS_BULK", is_bulk}};
    for (int i = 0; i < COUNT(definitions); i++)
        tern_define(launch, definitions[i].name, definitions[i].value);
    pass(launch, s, s->a, s->a_by_columns, s->tiling.teams * s->team_m, s->depth);
    pass(launch, s, s->b, s->b_by_columns, s->width, s->depth);
    pass(launch, s, s->c, false, s->width, s->width);
    tern_pass_output(launch, &s->tiling, &out);
    const tern_loaded *loaded;
    TERN_TRY(tern_find_user_kernel(&device->kernels, &launch->variant,
                                   &(tern_embedded_file){"tiles.tk", tiles_source}, &loaded));
    launch->kernel = loaded->native;
    return TERN_OK;
}

static tern_status run(test_context *t, const setting *s) {
    return tern_run("a test of tiles", t->stream, plan_test, s);
}

/* Two teams, of the least height that has two rows of sums in a thread. */
static setting setting_for(int kernel, tern_dtype dtype) {
    const tern_datapath *path = tern_next_datapath(&device->chip.limits, dtype, NULL);
    bool is_fma = path->unit->widens_tiles;
    setting s = {kernel,
                 .team_m = is_fma                      ? 16
                           : path->team_threads == 128 ? 64
                                                       : 32,
                 .width = is_fma ? 32 : 64, .depth = is_fma ? 16 : 64, .steps = 5};
    s.tiling = (tern_tiling){path,
                             dtype,
                             .teams = path->unit->is_for_cpus ? 1 : 2,
                             .stages = 3,
                             .slot_bytes = is_fma ? 4608 : 4 * 2 * s.team_m * s.depth,
                             .resident = 1,
                             .store_buffers = 2};
    s.tiling.room_bytes = s.tiling.teams * tern_team_room_bytes(path, s.team_m, 96);
    if (is_fma || tern_tiling_shared_bytes(&s.tiling) > device_info.shared_bytes)
        s.tiling.stages = 2;
    return s;
}

/* Part of a larger matrix of NaN, with aligned rows. */
static tern_tensor *window(test_context *t, tern_dtype dtype, int64_t rows, int64_t columns) {
    t->layout = DENSE;
    tern_tensor *whole = blank(t, dtype, SHAPE(rows + 1, columns / 8 * 8 + 8));
    return sliced(t, sliced(t, whole, 0, 0, rows), 1, 0, columns);
}

static void expect_nothing_beyond(test_context *t, const tern_tensor *matrix) {
    tern_tensor below = *matrix, beside = *matrix;
    below.offset +=
        (uint64_t)(matrix->shape[0] * matrix->strides[0]) * tern_dtype_size(matrix->dtype),
        below.shape[0] = 1;
    beside.offset += (uint64_t)matrix->shape[1] * tern_dtype_size(matrix->dtype),
        beside.shape[1] = 1;
    expect_constant(t, &below, NAN, 0);
    expect_constant(t, &beside, NAN, 0);
}

static void check_positions(test_context *t, tern_dtype dtype, bool reduces) {
    setting s = setting_for(POSITIONS, dtype);
    s.width = 96, s.reduces = reduces;
    int64_t rows = s.tiling.teams * s.team_m - 3,
            columns = reduces ? 88 : 56 + 32 * (dtype == TERN_F16);
    s.out = window(t, reduces ? TERN_F32 : dtype, rows, columns);
    OK(run(t, &s));
    double *expected = temporary(t, rows * columns);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            expected[i * columns + j] = reduces ? 96 * i - 95 * 96 + (2 * 95 - i) : i - 2 * j;
    expect_values(t, s.out, expected, 0);
    expect_nothing_beyond(t, s.out);
}

TEST(tile_sums_know_their_places_and_are_stored_inside_the_view) {
    for (tern_dtype dtype = TERN_F32; dtype <= TERN_BF16; dtype++) check_positions(t, dtype, false);
}

TEST(tile_rows_are_reduced) {
    check_positions(t, TERN_F32, true);
    check_positions(t, TERN_BF16, true);
}

/* A factor [size, depth] of -1, 0 and 1, and where it lies. */
static const double *factor(test_context *t, tern_dtype dtype, bool by_columns, int64_t size,
                            int64_t depth, const tern_tensor **stored) {
    *stored = by_columns ? window(t, dtype, depth, size) : window(t, dtype, size, depth);
    double *values = temporary(t, size * depth);
    for (int64_t i = 0; i < size * depth; i++) values[i] = (double)pick(t, -1, 1);
    set_values(t, by_columns ? transposed(t, *stored, 0, 1) : *stored, values);
    return values;
}

/* x y', for x [m, depth] and y [n, depth]. */
static double *product(test_context *t, const double *x, const double *y, int64_t m, int64_t n,
                       int64_t depth) {
    double *sums = temporary(t, m * n);
    for (int64_t i = 0; i < m * n; i++) {
        sums[i] = 0;
        for (int64_t k = 0; k < depth; k++) sums[i] += x[i / n * depth + k] * y[i % n * depth + k];
    }
    return sums;
}

/* Every matrix ends inside its tile, in the middle of a chunk, with NaN beyond. */
static void check_product(test_context *t, tern_dtype dtype, int orders, bool chains,
                          int depth_cut) {
    setting s = setting_for(PRODUCT, dtype);
    s.depth -= depth_cut;
    s.a_by_columns = orders & 1, s.b_by_columns = orders & 2, s.chains = chains;
    if (s.tiling.path->copies->has_half_panels && dtype == TERN_BF16)
        s.width = 96, s.tiling.slot_bytes = 32 << 10; /* half panels */
    while (tern_tiling_shared_bytes(&s.tiling) > device_info.shared_bytes) s.tiling.stages--;
    int64_t m = s.tiling.teams * s.team_m - 3, n = s.width - 5, depth = s.steps * s.depth - 7;
    const double *a = factor(t, dtype, s.a_by_columns, m, depth, &s.a),
                 *b = factor(t, dtype, s.b_by_columns, n, depth, &s.b);
    const double *expected = product(t, a, b, m, n, depth);
    if (chains)
        expected = product(t, expected, factor(t, dtype, s.b_by_columns, n, n, &s.c), m, n, n);
    s.out = window(t, TERN_F32, m, n);
    OK(run(t, &s));
    expect_values(t, s.out, expected, 0);
    expect_nothing_beyond(t, s.out);
}

TEST(tiles_pass_through_the_ring_and_multiply_either_way_round) {
    for (int orders = 0; orders < 4; orders++) {
        check_product(t, TERN_F32, orders, false, 0);
        check_product(t, orders % 3 ? TERN_BF16 : TERN_F16, orders, false, 0);
    }
}

/* CDNA's fragments are 32 deep, and a tile's depth need only be a multiple of 16. */
TEST(tiles_may_end_halfway_through_a_fragment) {
    if (!setting_for(PRODUCT, TERN_BF16).tiling.path->pipeline->is_staged) skip();
    for (int orders = 0; orders < 4; orders += 3) check_product(t, TERN_BF16, orders, false, 16);
}

TEST(tile_sums_become_an_operand) {
    for (int orders = 0; orders < 4; orders += 2) {
        check_product(t, TERN_F32, orders, true, 0);
        check_product(t, orders ? TERN_BF16 : TERN_F16, orders, true, 0);
    }
}

TEST(tile_sizes_that_the_target_lacks_do_not_compile) {
    setting s = setting_for(POSITIONS, TERN_BF16);
    s.out = window(t, TERN_F32, 1, 8), s.width = 72;
    FAILS(run(t, &s), TERN_ERROR_COMPILE, "tiles.tk");
    s.width = 64, s.tiling.stages = 0;
    FAILS(run(t, &s), TERN_ERROR_COMPILE, "targets/");
}
