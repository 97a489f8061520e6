#include "tests/cases/cases.h"

typedef struct {
    tern_rope_args args;
    tern_dtype dtype;
    int64_t batch, length, dims[3], heads[3], copies[3];
    bool has[3];
} rope_case;

/* Returns how many rows a table needs. */
static int64_t draw_positions(test_context *t, rope_case *c) {
    tern_rope_args *a = &c->args;
    int kind = (int)pick(t, 0, 5);
    int64_t sequences = c->batch;
    if (kind == 0) return c->length;
    a->first_position = pick(t, 0, 3);
    if (kind == 2)
        a->positions = chance(t, 50)
                           ? uniform(t, any_index(t), SHAPE(c->length), 0, 6)
                           : uniform(t, any_index(t), SHAPE(ONE_OF(t, 1, c->batch), c->length), 0,
                                     (double)c->length + 6);
    if (kind >= 4) {
        double starts[6] = {0};
        c->batch = 1;
        sequences = pick(t, 1, 5);
        for (int i = 1; i <= sequences; i++)
            starts[i] = (double)pick(t, (int64_t)starts[i - 1], c->length);
        a->sequence_starts = filled(t, any_index(t), SHAPE(sequences + 1), starts);
    }
    if (kind == 3 || kind == 5) a->offsets = uniform(t, any_index(t), SHAPE(sequences), 0, 7);
    return c->length + 10;
}

static rope_case draw_case(test_context *t, uint64_t seed, bool wants_cos) {
    test_seed(t, seed);
    rope_case c = {.args = TERN_ROPE_ARGS_INIT,
                   .dtype = any_float(t),
                   .batch = pick(t, 1, 3),
                   .length = pick(t, 1, t->is_tiny ? 4 : 37)};
    tern_rope_args *a = &c.args;
    int64_t dim = t->is_tiny ? ONE_OF(t, 7, 16, 24) : ONE_OF(t, 2, 7, 20, 32, 64, 72, 96, 128, 256),
            rotated = dim / 2 * 2;
    if (dim % 2 || chance(t, 40))
        a->rotated = rotated = chance(t, 50) ? dim / 4 * 2 : 2 * pick(t, 1, dim / 2);
    int64_t groups = pick(t, 1, 4), copies = ONE_OF(t, 1, 1, 2, 3, 9),
            q_heads = groups * ONE_OF(t, 1, copies, 5);
    for (int i = 0; i < 3; i++) {
        c.dims[i] = i == 2 && chance(t, 30) ? ONE_OF(t, 8, 40, 13) : dim;
        c.heads[i] = i ? groups : q_heads;
        c.copies[i] = i ? copies : 1;
        c.has[i] = chance(t, 70) || (i == 1 && !c.has[0]);
    }
    a->pairs = (tern_rope_pairs)pick(t, 0, 1);
    if (chance(t, 30)) a->scale = 1.25f;

    int64_t rows = draw_positions(t, &c),
            shape[] = {ONE_OF(t, 1, c.batch), rows, rotated / pick(t, 1, 2)};
    int rank = (int)pick(t, 2, 3), source = wants_cos ? 0 : (int)pick(t, 0, 2);
    if (source == 0)
        a->cos = normal(t, any_float(t), rank, shape + 3 - rank), a->sin = normal_like(t, a->cos);
    if (source == 1) a->angles = uniform(t, any_float(t), rank, shape + 3 - rank, -1000, 1000);
    if (source == 2) a->frequencies = uniform(t, TERN_F32, SHAPE(rotated / 2), 0, 1);
    return c;
}

static tern_tensor *heads(test_context *t, const rope_case *c, int part, int64_t copies,
                          bool is_input) {
    int64_t count = c->heads[part] * copies, groups = c->heads[1], dim = c->dims[part];
    tern_tensor *(*make)(test_context *, tern_dtype, int, const int64_t *) =
        is_input ? normal : blank;
    return chance(t, 25)
               ? make(t, c->dtype, SHAPE(c->batch, groups, count / groups, c->length, dim))
               : make(t, c->dtype, SHAPE(c->batch, count, c->length, dim));
}

void random_rope(test_context *t, uint64_t seed) {
    rope_case c = draw_case(t, seed, false);
    tern_rope_args *a = &c.args;
    const tern_tensor **in[] = {&a->q, &a->k, &a->v}, **out[] = {&a->q_out, &a->k_out, &a->v_out};
    for (int i = 0; i < 3; i++) {
        if (!c.has[i]) continue;
        *in[i] = heads(t, &c, i, 1, true);
        *out[i] = c.copies[i] == 1 && chance(t, 30) ? *in[i] : heads(t, &c, i, c.copies[i], false);
    }
    check_rope(t, a);
}

void random_rope_backward(test_context *t, uint64_t seed) {
    bool has_table_gradients = seed % 2;
    rope_case c = draw_case(t, seed + 1000000, has_table_gradients);
    tern_rope_backward_args b = TERN_ROPE_BACKWARD_ARGS_INIT;
    b.forward = &c.args;
    const tern_tensor **in[] = {&b.dq_out, &b.dk_out, &b.dv_out}, **out[] = {&b.dq, &b.dk, &b.dv};
    const tern_tensor **saved[] = {&c.args.q, &c.args.k, &c.args.v};
    for (int i = 0; i < 3; i++) {
        if (!c.has[i]) continue;
        *saved[i] = heads(t, &c, i, 1, true);
        if (chance(t, 85)) *in[i] = heads(t, &c, i, c.copies[i], true);
        if (has_table_gradients && *in[i] && chance(t, 15)) continue;
        *out[i] = *in[i] && c.copies[i] == 1 && chance(t, 30) ? *in[i] : heads(t, &c, i, 1, false);
    }
    if (has_table_gradients) {
        const tern_tensor *cos = c.args.cos;
        b.accumulate = chance(t, 40);
        b.dcos = (b.accumulate ? normal : blank)(t, chance(t, 50) ? TERN_F32 : cos->dtype,
                                                 cos->rank, cos->shape);
        b.dsin = (b.accumulate ? normal_like : blank_like)(t, b.dcos);
    }
    check_rope_backward(t, &b);
}
