/* The experts of real models. A name ends in the rows of all groups, and an expert's outputs and
 * inputs. Each layer has its forward product, and those of its input's and weight's gradients. */
#include "bench/harness/fixture.h"
#include "bench/workloads/families.h"

enum { OF_OUTPUT = 1, OF_INPUT, OF_WEIGHT };

typedef struct {
    tern_gemm_args args;
    const int32_t *ends; /* with a 0 before the first */
} grouped;

/* The largest group has three times the rows of the smallest. */
static int64_t share_of(int64_t group) { return 32 + group * 37 % 64; }

static const int32_t *uneven_ends(fixture *fx, int64_t groups, int64_t rows) {
    int32_t *ends = fixture_host_memory(fx, (size_t)(groups + 1) * sizeof *ends);
    int64_t all = 0, so_far = 0;
    for (int64_t g = 0; g < groups; g++) all += share_of(g);
    for (int64_t g = 0; g < groups; g++)
        ends[g + 1] = (int32_t)(rows * (so_far += share_of(g)) / all);
    return ends + 1;
}

static void *set_up(fixture *fx) {
    int64_t m = fixture_parameter(fx, "m"), n = fixture_parameter(fx, "n"),
            k = fixture_parameter(fx, "k");
    int64_t groups = fixture_parameter(fx, "groups"), product = fixture_parameter(fx, "product");
    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    const tern_tensor *x =
        (product == OF_INPUT ? fixture_output : fixture_input)(fx, dtype, SHAPE(m, k));
    const tern_tensor *y =
        (product == OF_OUTPUT ? fixture_output : fixture_input)(fx, dtype, SHAPE(m, n));
    const tern_tensor *w =
        (product == OF_WEIGHT ? fixture_output : fixture_input)(fx, dtype, SHAPE(groups, n, k));
    grouped made = {TERN_GEMM_ARGS_INIT, uneven_ends(fx, groups, m)};
    tern_gemm_args *a = &made.args;
    a->group_ends = fixture_upload(fx, TERN_I32, SHAPE(groups), made.ends);
    if (product == OF_OUTPUT) a->a = x, a->b = fixture_move_axis(fx, w, 1, 2), a->out = y;
    if (product == OF_INPUT) a->a = y, a->b = w, a->out = x;
    if (product == OF_WEIGHT) a->a = fixture_move_axis(fx, y, 0, 1), a->b = x, a->out = w;
    FIXTURE_MOVES(fx, x, y, w);
    if (!fx->outcome) fx->flops = 2 * m * n * k;
    fx->is_compute_bound = true;
    return KEEP(fx, made);
}

static void call(fixture *fx, void *state) { CALL(fx, gemm, &((grouped *)state)->args); }

/* The first, middle and last groups are each an ordinary product. */
static void expect(fixture *fx, void *state) {
    const grouped *all = state;
    for (int i = 0; i < WINDOW_COUNT && !fx->outcome; i++) {
        int64_t g = window_of_size(i, all->args.group_ends->shape[0], 1).start;
        int64_t first = all->ends[g - 1], end = all->ends[g];
        bool is_of_rows = all->args.b->rank == 3;
        tern_gemm_args one = all->args;
        one.group_ends = NULL;
        one.a = fixture_slice(fx, one.a, !is_of_rows, first, end);
        one.b =
            is_of_rows ? fixture_select(fx, one.b, 0, g) : fixture_slice(fx, one.b, 0, first, end);
        one.out = is_of_rows ? fixture_slice(fx, one.out, 0, first, end)
                             : fixture_select(fx, one.out, 0, g);
        if (first < end) expect_product(fx, &one);
    }
}

static const family grouped_family = {set_up, call, expect, {{"dtype", TERN_BF16, TERN_BF16}}};

/* clang-format off */
#define ROW(name, product, model, groups, m, n, k) \
    {"grouped_" #model "_" #m "x" #n "x" #k name, &grouped_family, FORWARD, \
     {PRODUCT_SIZES(m, n, k), {"groups", groups, 4}, {"product", product, product}}}
#define LAYER(...) \
    ROW("_y", OF_OUTPUT, __VA_ARGS__), ROW("_dx", OF_INPUT, __VA_ARGS__), \
    ROW("_dw", OF_WEIGHT, __VA_ARGS__)
static const workload rows[] = {
    /* 4096 tokens in Mixtral 8x7B, Qwen 3 30B-A3B and DeepSeek V2 Lite: gate with up, and down */
    LAYER(mixtral, 8, 8192, 28672, 4096), LAYER(mixtral, 8, 8192, 4096, 14336),
    LAYER(qwen3, 128, 32768, 1536, 2048), LAYER(qwen3, 128, 32768, 2048, 768),
    LAYER(deepseek, 64, 24576, 2816, 2048), LAYER(deepseek, 64, 24576, 2048, 1408),
};
/* clang-format on */

const suite grouped_suite = {"grouped", rows, COUNT_OF(rows)};
