/* Joins the pieces of each product on the device, in the checkpoint's layout, and packs them. */
#include "models/files/quantized.h"
#include "models/files/staging.h"
#include "models/quantizing.h"

#include <math.h>

typedef struct reading {
    lm_work *work;
    lm_staging staging;
    lm_arena arena;
} reading;

/* Each byte is a power of two. */
static void upload_exponents(lm_work *whole, const lm_stored_tensor *stored,
                             const tern_tensor *to) {
    lm_work work = lm_branch(whole);
    const uint8_t *bytes = lm_read_stored(&work, stored);
    float *scales = lm_allocate(&work, stored->size, sizeof *scales);
    for (int64_t i = 0; i < stored->size; i++) scales[i] = ldexpf(1, bytes[i] - 127);
    lm_upload(&work, to, scales);
    lm_join(whole, &work);
}

/* As a matrix, whatever its rank. */
static tern_tensor read_whole(reading *r, const lm_stored_tensor *stored) {
    int64_t rows = stored->rank ? stored->shape[0] : 1,
            columns = stored->rank > 1 ? stored->shape[1] : 1;
    tern_tensor whole = lm_temporary(r->work, &r->arena, stored->dtype ? stored->dtype : TERN_F32,
                                     LM_SHAPE(rows, columns));
    if (stored->dtype)
        lm_read_views(r->work, &r->staging, stored, &whole, 1);
    else
        upload_exponents(r->work, stored, &whole);
    return whole;
}

/* Gives each output the row of its block. */
static tern_tensor spread(reading *r, tern_tensor blocks, const lm_piece *piece) {
    lm_work *work = r->work;
    int64_t width = blocks.shape[1];
    tern_tensor rows =
        lm_temporary(work, &r->arena, blocks.dtype, LM_SHAPE(*blocks.shape, piece->block, width));
    blocks = lm_reshaped(work, blocks, LM_SHAPE(-1, 1, width));
    lm_copy(work, &blocks, &rows);
    return lm_reshaped(work, rows, LM_SHAPE(-1, width));
}

static tern_tensor outputs_of(lm_work *work, tern_tensor array, lm_array_shape shape, int64_t first,
                              int64_t count) {
    return lm_sliced(work, array, shape.outputs_axis, first / shape.outputs_each,
                     lm_divide_up(first + count, shape.outputs_each));
}

static tern_tensor read_piece(reading *r, const lm_piece *piece, lm_array array,
                              lm_array_shape shape, bool has_blocks) {
    tern_tensor whole = read_whole(r, piece->arrays[array]);
    if (piece->is_transposed) whole = lm_transposed(r->work, whole, 0, 1);
    if (has_blocks && piece->block > 1) whole = spread(r, whole, piece);
    return outputs_of(r->work, whole, shape, piece->first, piece->count);
}

static tern_tensor join(reading *r, const lm_stored_product *p, lm_array array,
                        lm_product_shape product) {
    lm_work *work = r->work;
    const lm_stored_tensor *first = p->pieces->arrays[array];
    if (!first) return (tern_tensor){0};
    lm_array_shape shape =
        lm_array_shape_of(array, p->layout, product.packing, product.outputs, product.inputs);
    bool has_blocks = array == LM_SCALE || (array == LM_ZERO_POINT && first->dtype == TERN_I8);
    if (p->piece_count == 1) return read_piece(r, p->pieces, array, shape, has_blocks);

    tern_dtype dtype = first->dtype;
    for (int i = 0; i < p->piece_count; i++)
        if (!dtype || p->pieces[i].arrays[array]->dtype != dtype) dtype = TERN_F32;
    tern_tensor joined = lm_temporary(work, &r->arena, dtype, 2, shape.sizes);
    for (int64_t i = 0, start = 0; i < p->piece_count; start += p->pieces[i++].count) {
        tern_tensor from = read_piece(r, &p->pieces[i], array, shape, has_blocks);
        tern_tensor to = outputs_of(work, joined, shape, start, p->pieces[i].count);
        lm_copy(work, &from, &to);
    }
    return joined;
}

static void read_product(reading *r, const lm_stored_product *p, const lm_model *model) {
    const lm_linear *linear = lm_linear_of(model, p->layer, p->product);
    tern_tensor arrays[LM_ARRAYS], index = {0};
    r->arena.used = 0;
    for (lm_array array = 0; array < LM_ARRAYS; array++)
        arrays[array] = join(r, p, array, lm_shape_of(&model->config, p->layer, p->product));
    if (!p->pieces->arrays[LM_SCALE]) {
        lm_quantize(r->work, &r->arena, linear, p->expert, &arrays[LM_VALUES]);
        return;
    }
    if (p->pieces->group_index)
        index = lm_reshaped(r->work, read_whole(r, p->pieces->group_index), LM_SHAPE(-1));
    tern_pack_weight_args args = TERN_PACK_WEIGHT_ARGS_INIT;
    args.values = &arrays[LM_VALUES], args.scale = &arrays[LM_SCALE];
    args.zero_point = lm_given(&arrays[LM_ZERO_POINT]), args.group_index = lm_given(&index);
    args.layout = p->layout;
    lm_pack(r->work, linear, p->expert, args);
}

void lm_read_products(lm_work *whole, const lm_stored_products *products, const lm_model *model) {
    lm_work work = lm_branch(whole);
    reading r = {.work = &work};
    for (int64_t i = 0; i < products->count && !work.status; i++)
        read_product(&r, &products->list[i], model);
    lm_free_staging(&work, &r.staging);
    lm_join(whole, &work);
}
