/* Users' kernels on the tile layer, through the public API. */
#include "reference/array.h"
#include "tests/suite/suite.h"

__asm__(".pushsection .rodata\nsquared_relu: .incbin \"" SQUARED_RELU_SOURCE
        "\"\n.byte 0\n.popsection");
extern const char squared_relu[] __attribute__((visibility("hidden")));

static const tern_tile_shape slot[] = {{64, 32}, {64, 32}};

static tern_kernel_tiles two_tiles(void) {
    tern_kernel_tiles tiles = TERN_KERNEL_TILES_INIT;
    tiles.slot = slot, tiles.slot_count = 2;
    return tiles;
}

static tern_status create(const char *source, const char *entry, const tern_kernel_tiles *tiles,
                          tern_kernel **kernel) {
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.source = source, options.entry = entry, options.tiles = tiles, options.file = "mine.tk";
    return tern_kernel_create(device, &options, kernel);
}

/* Of -1, 0 and 1, so that the sums are exact. */
static tern_tensor *signs(test_context *t, int64_t rows, int64_t columns) {
    double *values = temporary(t, rows * columns);
    for (int64_t i = 0; i < rows * columns; i++) values[i] = (double)pick(t, -1, 1);
    return filled(t, TERN_BF16, SHAPE(rows, columns), values);
}

static void check_squared_relu(test_context *t, bool in_bulk, const tern_tensor *x,
                               const tern_tensor *w) {
    int64_t m = x->shape[0], n = w->shape[0], k = x->shape[1];
    tern_kernel_tiles tiles = two_tiles();
    tiles.stores_in_bulk = in_bulk;
    tern_kernel *kernel;
    OK(create(squared_relu, "squared_relu", &tiles, &kernel));
    const tern_tensor *out = blank(t, TERN_BF16, SHAPE(m, n));
    tern_argument arguments[] = {
        {.tensor = x, .tile = *slot}, {.tensor = w, .tile = *slot}, {.tensor = out}};
    OK(tern_kernel_launch(t->stream, kernel, (m + 63) / 64 * ((n + 63) / 64), arguments, 3));
    tern_kernel_destroy(kernel);

    const double *xs = values_of(t, x), *ws = values_of(t, w);
    double *expected = temporary(t, m * n);
    for (int64_t i = 0; i < m * n; i++) {
        double sum = 0;
        for (int64_t j = 0; j < k; j++) sum += xs[i / n * k + j] * ws[i % n * k + j];
        expected[i] = ref_round(TERN_BF16, sum > 0 ? sum * sum : 0);
    }
    expect_values(t, out, expected, 0);
}

TEST(user_tiles_multiply_whatever_the_layout) {
    if (t->is_tiny) skip();
    t->layout = DENSE;
    check_squared_relu(t, true, signs(t, 70, 200), signs(t, 136, 200));
    check_squared_relu(t, false, signs(t, 70, 37), transposed(t, signs(t, 37, 67), 0, 1));
}

/* Each team stores the sums of its rows of a tile that stays in the room. */
TEST(user_tiles_have_teams_and_rooms) {
    static const char source[] =
        "#include \"tile.h\"\n"
        "#define TILE tk_tile_at(tk_ring_room(ring), 128, 32)\n"
        "#define SLOT(at) tk_tile_at(at, 32, 32)\n"
        "TK_FUNCTION int load(tk_ring *ring, int *step, tk_source x, tk_source w) {\n"
        "    if (*step) return 0;\n"
        "    tk_load_tile(ring, SLOT(tk_ring_claim(ring)), w, 0, 0, 0);\n"
        "    if (tk_ring_claim_room(ring)) tk_load_tile(ring, TILE, x, 0, 0, 0);\n"
        "    return ++*step;\n"
        "}\n"
        "TK_KERNEL test(TK_INPUT_PARAMETER(x), TK_INPUT_PARAMETER(w), TK_OUTPUT_PARAMETER(out)) {\n"
        "    int step = 0;\n"
        "    tk_place at = {{0, 0}, 0, 0};\n"
        "    tk_source x = tk_source_at(TK_INPUT(x), at), w = tk_source_at(TK_INPUT(w), at);\n"
        "    TK_RING_START(own, load(&own, &step, x, w));\n"
        "    tk_ring *ring = &own;\n"
        "    TK_LOCAL u8 *slot = TK_RING_NEXT(own, load(&own, &step, x, w));\n"
        "    TK_SUMS(sums, 64, 32);\n"
        "    tk_product(sums, 64, 32, tk_factor_of(TILE, 0, 64 * tk_team()),\n"
        "               tk_factor_of(SLOT(slot), 0, 0));\n"
        "    TK_WAIT_FOR_PRODUCTS(0);\n"
        "    tk_pin_sums(sums, 64, 32);\n"
        "    tk_store_sums(ring, TK_F32, 1, 0, TK_OUTPUT(out), tk_moved(at, 64 * tk_team(), 0),\n"
        "                  sums, 64, 32);\n"
        "    tk_ring_finish(ring);\n"
        "}";
    if (t->is_tiny) skip();
    const tern_tile_shape tall = {128, 32}, square = {32, 32};
    tern_kernel_tiles tiles = TERN_KERNEL_TILES_INIT;
    tiles.slot = &square, tiles.room = &tall, tiles.slot_count = tiles.room_count = 1;
    tiles.teams = tiles.stages = 2;
    tern_kernel *kernel;
    OK(create(source, "test", &tiles, &kernel));
    const tern_tensor *x = signs(t, 128, 32), *out = blank(t, TERN_F32, SHAPE(128, 1));
    tern_argument arguments[] = {
        {.tensor = x, .tile = tall},
        {.tensor = constant(t, TERN_BF16, SHAPE(1, 32), 1), .tile = square},
        {.tensor = out}};
    OK(tern_kernel_launch(t->stream, kernel, 1, arguments, 3));
    tern_kernel_destroy(kernel);
    const double *xs = values_of(t, x);
    double expected[128] = {0};
    for (int i = 0; i < 128 * 32; i++) expected[i / 32] += xs[i];
    expect_values(t, out, expected, 0);
}

TEST(user_tiles_refuse_a_bad_description) {
    tern_kernel *kernel;
    tern_kernel_tiles tiles = two_tiles();
    FAILS(create("#include \"tile.h\"\nTK_KERNEL test() {\n    nonsense = 1;\n}", "test", &tiles,
                 &kernel),
          TERN_ERROR_COMPILE, "nonsense");
    assert_true(strstr(tern_last_error(), "mine.tk:3") || strstr(tern_last_error(), "mine.tk(3)"));
    tiles.teams = 5;
    REFUSED(create(squared_relu, "squared_relu", &tiles, &kernel), "teams is 5");
    tiles = two_tiles(), tiles.dtype = TERN_I32;
    REFUSED(create(squared_relu, "squared_relu", &tiles, &kernel), "dtype");
    tiles = two_tiles(), tiles.slot = (tern_tile_shape[]){{64, 32}, {64, 24}};
    REFUSED(create(squared_relu, "squared_relu", &tiles, &kernel), "64 x 24");
    tiles = two_tiles(), tiles.room_count = 1;
    REFUSED(create(squared_relu, "squared_relu", &tiles, &kernel), "room is NULL");
    tern_tile_shape vast[8];
    for (int i = 0; i < 8; i++) vast[i] = (tern_tile_shape){256, 256};
    tiles.slot = tiles.room = vast, tiles.slot_count = tiles.room_count = 8;
    REFUSED(create(squared_relu, "squared_relu", &tiles, &kernel), "bytes of shared memory");
}

TEST(user_tiles_refuse_a_bad_tensor) {
    t->layout = DENSE;
    tern_kernel_tiles tiles = two_tiles();
    tiles.stores_in_bulk = 1;
    tern_kernel *kernel, *without = kernel_of("TK_KERNEL test() {}", 1, 0);
    OK(create(squared_relu, "squared_relu", &tiles, &kernel));
    const tern_tensor *x = signs(t, 8, 8), *out = blank(t, TERN_BF16, SHAPE(8, 8));
    const tern_argument input = {.tensor = x, .tile = *slot};
    const struct {
        tern_argument argument;
        const char *words;
    } cases[] = {
        {{.tensor = blank(t, TERN_F16, SHAPE(8, 8)), .tile = *slot}, "argument 1"},
        {{.tensor = selected(t, x, 0, 0), .tile = *slot}, "2 to 4 axes"},
        {{.tensor = sliced(t, x, 0, 0, 0), .tile = *slot}, "2 to 4 axes"},
        {{.tensor = x, .tile = {32, 64}}, "tiles of 32 x 64"},
        {{.tensor = sliced(t, out, 1, 0, 7)}, "stored in bulk"},
        {{.tensor = x, .buffer = x->buffer}, "neither"},
        {{.tile = *slot}, "neither"},
    };
    for (int i = 0; i < COUNT(cases); i++)
        REFUSED(tern_kernel_launch(t->stream, kernel, 1,
                                   (tern_argument[]){input, cases[i].argument, {.tensor = out}}, 3),
                cases[i].words);
    const tern_argument seven[] = {input, input, input, input, input, input, input};
    REFUSED(tern_kernel_launch(t->stream, kernel, 1, seven, 7), "more than 1024 bytes");
    REFUSED(tern_kernel_launch(t->stream, without, 1, &input, 1), "has no tiles");
    expect_constant(t, out, NAN, 0);
    tern_kernel_destroy(kernel);
    tern_kernel_destroy(without);
}

/* The kernel loads two tiles of 64 x 32. */
TEST(user_tiles_that_the_kernel_does_not_load_are_reported) {
    if (t->is_tiny) skip();
    t->layout = DENSE;
    const struct {
        tern_tile_shape slot[2];
        int count;
        const char *words;
    } cases[] = {{{{64, 32}, {128, 32}}, 2, "another shape"},
                 {{{128, 32}, {32, 32}}, 2, "another shape"},
                 {{{64, 32}, {64, 32}}, 1, "no place"}};
    const tern_tensor *x = signs(t, 64, 32), *out = blank(t, TERN_BF16, SHAPE(64, 64));
    for (int i = 0; i < COUNT(cases); i++) {
        tern_kernel_tiles tiles = TERN_KERNEL_TILES_INIT;
        tiles.slot = cases[i].slot, tiles.slot_count = cases[i].count;
        tern_kernel *kernel;
        OK(create(squared_relu, "squared_relu", &tiles, &kernel));
        tern_argument arguments[] = {{.tensor = x, .tile = cases[i].slot[0]},
                                     {.tensor = x, .tile = cases[i].slot[1]},
                                     {.tensor = out}};
        OK(tern_kernel_launch(t->stream, kernel, 1, arguments, 3));
        FAILS(tern_stream_wait(t->stream), TERN_ERROR_DEVICE_DATA, cases[i].words);
        tern_kernel_destroy(kernel);
    }
}
