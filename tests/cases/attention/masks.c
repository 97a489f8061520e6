#include "reference/attention/functions.h"
#include "reference/shapes.h"
#include "tests/cases/attention/case.h"

#include <math.h>

/* Hides scattered keys, whole columns, whole rows, and padding on the left. */
static double *draw_biases(test_context *t, const tern_tensor *mask) {
    int64_t width = ref_width(mask), padding = chance(t, 30) ? pick(t, 0, width * 2 / 3) : 0;
    int percent = (int)ONE_OF(t, 0, 20, 20, 70);
    double *biases = temporary(t, element_count(mask)), *hides_column = temporary(t, width);
    for (int64_t j = 0; j < width; j++) hides_column[j] = j < padding || (j && chance(t, 5));
    for (int64_t row = 0; row < ref_rows(mask); row++) {
        bool hides_row = row && chance(t, 5);
        for (int64_t j = 0; j < width; j++)
            biases[row * width + j] =
                hides_row || hides_column[j] != 0 || ((row || j) && chance(t, percent))
                    ? -INFINITY
                    : (double)pick(t, -300, 300) / 100;
    }
    return biases;
}

/* Hides some large areas, and shows all of others. Their edges meet those of few blocks. */
static void paint_areas(test_context *t, const tern_tensor *mask, double *biases) {
    int64_t width = ref_width(mask), rows = ref_rows(mask);
    for (int64_t top = 0, height; top < rows; top += height) {
        height = pick(t, 60, 300);
        for (int64_t left = 0, length; left < width; left += length) {
            length = pick(t, 60, 300);
            int64_t kind = pick(t, 0, 2);
            for (int64_t i = 0; kind && i < height * length; i++)
                if (top + i / length < rows && left + i % length < width)
                    biases[(top + i / length) * width + left + i % length] =
                        kind == 1 && left ? -INFINITY : 0;
        }
    }
}

static const tern_tensor *any_mask(test_context *t, form f, bool has_areas) {
    int64_t keys = f.shape[3];
    if (chance(t, has_areas ? 50 : 75)) f = any_reduction_of(t, f);
    if (f.rank && chance(t, 80)) f.shape[f.rank - 1] = keys;
    f.dtype = chance(t, 50) ? TERN_BOOL : chance(t, 60) ? f.dtype : any_float(t);
    const tern_tensor *mask = blank(t, f.dtype, f.rank, f.shape);
    test_context draws = {.random =
                              (uint64_t)pick(t, 0, INT32_MAX)}; /* which a dry test doesn't make */
    if (t->is_dry) return mask;
    double *entries = draw_biases(&draws, mask);
    if (has_areas) paint_areas(&draws, mask, entries);
    for (int64_t i = 0; f.dtype == TERN_BOOL && i < form_count(f); i++)
        entries[i] = isfinite(entries[i]);
    set_values(t, mask, entries);
    test_end(&draws);
    return mask;
}

static form scores_of(const attention_case *c) {
    return (form){c->args.q->dtype, 4, {c->n.batch, c->n.heads, c->n.queries, c->n.keys}};
}

void add_mask(test_context *t, attention_case *c, bool has_areas) {
    c->args.mask = any_mask(t, scores_of(c), has_areas);
}

static int64_t side_of(int32_t given) { return given ? given : TERN_ATTENTION_BLOCK; }

static form blocks_of(const attention_case *c) {
    form f = scores_of(c);
    f.shape[2] = (f.shape[2] - 1) / side_of(c->args.block_queries) + 1;
    f.shape[3] = (f.shape[3] - 1) / side_of(c->args.block_keys) + 1;
    return f;
}

void add_blocks(test_context *t, attention_case *c) {
    c->args.block_queries = (int32_t)ONE_OF(t, 0, 0, 1, 24, 128),
    c->args.block_keys = (int32_t)ONE_OF(t, 0, 0, 5, 32, 256);
    form f = blocks_of(c);
    for (int axis = 0; axis < 3; axis++) f.shape[axis] = chance(t, 30) ? 1 : f.shape[axis];
    f.dtype = chance(t, 30) ? TERN_BOOL : TERN_U8;
    const tern_tensor *blocks = c->args.blocks = uniform(t, f.dtype, f.rank, f.shape, 0, 3);
    set_uniform(t, selected(t, blocks, 3, 0), 1, 3); /* or whole calls would see nothing */
}

void add_functions(test_context *t, attention_case *c) {
    c->functions = (tern_attention_functions)TERN_ATTENTION_FUNCTIONS_INIT;
    int64_t score = pick(t, -1, REF_SCORE_FUNCTIONS - 1),
            mask = pick(t, score < 0 ? 0 : -3, REF_MASK_FUNCTIONS - 1);
    if (score >= 0) ref_use_score_function(&c->functions, (ref_score_function)score);
    if (mask >= 0) ref_use_mask_function(&c->functions, (ref_mask_function)mask);
    c->args.functions = &c->functions;
    if (score != REF_BY_DISTANCE && mask != REF_DOCUMENTS) return;
    int64_t tokens = c->n.queries > c->n.keys ? c->n.queries : c->n.keys, length = pick(t, 20, 200);
    double *documents = temporary(t, tokens);
    for (int64_t i = 0; i < tokens; i++) documents[i] = floor((double)i / (double)length);
    c->tensors[0] = *uniform(t, any_float(t), SHAPE(c->n.heads, REF_DISTANCES), -2, 2);
    c->tensors[1] = *filled(t, any_index(t), SHAPE(tokens), documents);
    c->functions.tensors = c->tensors, c->functions.tensor_count = 2;
}

static tern_tensor shape_of(form f) {
    return (tern_tensor){.rank = 4, .shape = {f.shape[0], f.shape[1], f.shape[2], f.shape[3]}};
}

void unmark_hidden_keys(test_context *t, attention_case *c) {
    const tern_attention_args *a = &c->args;
    if (t->is_dry || (!a->mask && !a->blocks)) return;
    attention_sizes n = c->n;
    tern_tensor scores = shape_of(scores_of(c)), map = shape_of(blocks_of(c));
    const double *mask = a->mask ? values_of(t, a->mask) : NULL,
                 *blocks = a->blocks ? values_of(t, a->blocks) : NULL;
    int64_t rows = n.heads / n.groups * n.queries; /* that share a key */
    for (int64_t key = 0; key < n.batch * n.groups * n.keys; key++) {
        bool is_seen = false;
        for (int64_t row = key / n.keys * rows, stop = row + rows; row < stop && !is_seen; row++) {
            int64_t block =
                (row / n.queries * map.shape[2] + row % n.queries / side_of(a->block_queries)) *
                    map.shape[3] +
                key % n.keys / side_of(a->block_keys);
            double kind = blocks ? blocks[ref_source(a->blocks, &map, block)] : TERN_BLOCK_PARTIAL;
            double entry =
                mask ? mask[ref_source(a->mask, &scores, row * n.keys + key % n.keys)] : 1;
            bool shows = mask && a->mask->dtype == TERN_BOOL ? entry != 0 : !isinf(entry);
            is_seen = kind == TERN_BLOCK_WHOLE || (kind == TERN_BLOCK_PARTIAL && shows);
        }
        if (!is_seen) c->is_key_used[key] = 0;
    }
}

void random_attention_blocks(test_context *t, uint64_t seed) {
    begin_case(t, __func__, seed);
    int64_t longest = t->is_tiny ? 70 : 500;
    attention_case c = {.n = {pick(t, 1, 2), pick(t, 1, 3), 1, pick(t, 1, longest),
                              8 * pick(t, 1, longest / 8) - chance(t, 30)}};
    tern_attention_blocks_args a = TERN_ATTENTION_BLOCKS_ARGS_INIT;
    a.queries = c.n.queries, a.keys = c.n.keys;
    if (seed % 2) add_functions(t, &c), a.functions = &c.functions;
    if (seed % 4 != 1)
        a.mask = any_mask(t, (form){TERN_BF16, 4, {c.n.batch, c.n.heads, a.queries, a.keys}}, true);
    a.blocks =
        blank(t, TERN_U8, SHAPE(c.n.batch, c.n.heads, (a.queries + 63) / 64, (a.keys + 63) / 64));
    check_attention_blocks(t, &a);
}
