/* RoPE, straight from the formulas in tern/rope.h. Sequence starts must be sound. */
#include "reference/rope/rope.h"

#include <math.h>

typedef struct {
    const tern_rope_args *args;
    ref_array table, sin, positions, offsets, starts;
    int64_t batch, length, rotated, width, rows;
} angles;

typedef struct {
    bool is_unused, is_bad;
    int64_t position, table_start;
    double *cos, *sin; /* for each rotated channel */
} token;

static int64_t heads_of(const tern_tensor *t) {
    return t->shape[1] * (t->rank == 5 ? t->shape[2] : 1);
}
static int64_t dim_of(const tern_tensor *t) { return t->shape[t->rank - 1]; }

static angles read_angles(ref_pass *pass, const tern_rope_args *a,
                          const tern_tensor *const *tensors, int count) {
    angles n = {.args = a, .rotated = a->rotated};
    n.table = ref_input(pass, a->cos ? a->cos : a->angles ? a->angles : a->frequencies);
    n.sin = ref_input(pass, a->sin);
    n.positions = ref_input(pass, a->positions);
    n.offsets = ref_input(pass, a->offsets);
    n.starts = ref_input(pass, a->sequence_starts);
    for (int i = count - 1; i >= 0; i--) { /* V comes last, and counts only if it is alone */
        const tern_tensor *t = tensors[i];
        if (!t) continue;
        n.batch = t->shape[0], n.length = t->shape[t->rank - 2];
        if (a->rotated == TERN_ROPE_WHOLE_HEAD) n.rotated = dim_of(t);
    }
    n.width = n.table.shape[n.table.rank - 1];
    n.rows = n.table.rank > 1 ? n.table.shape[n.table.rank - 2] : 0;
    return n;
}

static bool leads(const angles *n, int64_t channel) {
    return n->args->pairs == TERN_ROPE_ADJACENT ? channel % 2 == 0 : channel < n->rotated / 2;
}

static int64_t partner(const angles *n, int64_t channel) {
    int64_t distance = n->args->pairs == TERN_ROPE_ADJACENT ? 1 : n->rotated / 2;
    return leads(n, channel) ? channel + distance : channel - distance;
}

static int64_t column(const angles *n, int64_t channel) {
    if (n->width == n->rotated) return channel;
    return n->args->pairs == TERN_ROPE_ADJACENT ? channel / 2 : channel % (n->rotated / 2);
}

static void locate(const angles *n, int64_t b, int64_t s, token *t) {
    int64_t sequence = b, position = s;
    if (n->starts.values) {
        for (sequence = 0;
             sequence < n->starts.count - 1 && (double)s >= n->starts.values[sequence + 1];)
            sequence++;
        position -= (int64_t)n->starts.values[sequence];
    }
    t->is_unused = n->starts.values && sequence == n->starts.count - 1;
    if (n->positions.values)
        position = (int64_t)n->positions.values[(b * n->length + s) % n->positions.count];
    if (n->offsets.values && !t->is_unused) position += (int64_t)n->offsets.values[sequence];
    t->position = position + n->args->first_position;
    t->is_bad =
        !t->is_unused && !n->args->frequencies && (t->position < 0 || t->position >= n->rows);
    bool per_sample = n->table.rank == 3 && n->table.shape[0] > 1;
    t->table_start = n->args->frequencies || t->is_bad
                         ? 0
                         : ((per_sample ? b * n->rows : 0) + t->position) * n->width;
}

static void find_token(const ref_pass *pass, const angles *n, int64_t b, int64_t s, token *t) {
    locate(n, b, s, t);
    for (int64_t c = 0; c < n->rotated && !t->is_bad && !t->is_unused; c++) {
        int64_t at = t->table_start + column(n, c);
        double entry = n->table.values[at],
               angle = n->args->frequencies ? R(R((double)t->position) * entry) : entry;
        t->cos[c] = R(R(n->sin.values ? entry : cos(angle)) * n->args->scale);
        t->sin[c] = R(R(n->sin.values ? n->sin.values[at] : sin(angle)) * n->args->scale);
    }
}

/* Where head h of token (b, s) starts among a tensor's dense values. */
static int64_t row_of(const tern_tensor *t, int64_t b, int64_t h, int64_t s) {
    return ((b * heads_of(t) + h) * t->shape[t->rank - 2] + s) * dim_of(t);
}

static double rotate(const ref_pass *pass, const angles *n, const token *t, bool is_v,
                     const double *x, int64_t c) {
    if (t->is_unused) return 0;
    if (t->is_bad && !is_v && n->rotated) return NAN;
    if (is_v || c >= n->rotated) return x[c];
    return R(R(x[c] * t->cos[c]) + (leads(n, c) ? -1 : 1) * R(x[partner(n, c)] * t->sin[c]));
}

static void forward(ref_pass *pass, const void *args) {
    const tern_rope_args *a = args;
    const tern_tensor *in[] = {a->q, a->k, a->v}, *out[] = {a->q_out, a->k_out, a->v_out};
    angles n = read_angles(pass, a, in, 3);
    token t = {.cos = ref_temporary(pass, n.rotated), .sin = ref_temporary(pass, n.rotated)};
    for (int part = 0; part < 3; part++) {
        const double *x = ref_input(pass, in[part]).values;
        double *y = ref_output(pass, (const char *[]){"q_out", "k_out", "v_out"}[part], out[part]);
        for (int64_t i = 0; in[part] && out[part] && i < n.batch * n.length; i++) {
            int64_t b = i / n.length, s = i % n.length;
            find_token(pass, &n, b, s, &t);
            for (int64_t h = 0; h < heads_of(out[part]); h++) {
                const double *row =
                    x + row_of(in[part], b, h * heads_of(in[part]) / heads_of(out[part]), s);
                for (int64_t c = 0; c < dim_of(in[part]); c++)
                    y[row_of(out[part], b, h, s) + c] = rotate(pass, &n, &t, part == 2, row, c);
            }
        }
    }
}

ref_expectation *ref_expect_rope(tern_stream *stream, const tern_rope_args *args) {
    return ref_expect(stream, forward, args);
}

typedef struct {
    const double *x;
    double *dx, *dcos, *dsin; /* dx and x at the head's row; any may be NULL */
} gradients;

/* Each output channel hands its gradient to all that it was made from. */
static void spread(const ref_pass *pass, const angles *n, const token *t, bool is_v, double dy,
                   int64_t c, gradients g) {
    if (is_v || c >= n->rotated) {
        if (g.dx) g.dx[c] = R(g.dx[c] + dy);
        return;
    }
    int64_t other = partner(n, c), at = t->table_start + column(n, c);
    double sign = leads(n, c) ? -1 : 1;
    if (g.dx) {
        g.dx[c] = R(g.dx[c] + R(dy * t->cos[c]));
        g.dx[other] = R(g.dx[other] + sign * R(dy * t->sin[c]));
    }
    if (g.dcos && g.dsin && g.x) {
        g.dcos[at] = R(g.dcos[at] + R(R(dy * g.x[c]) * n->args->scale));
        g.dsin[at] = R(g.dsin[at] + sign * R(R(dy * g.x[other]) * n->args->scale));
    }
}

static void backward(ref_pass *pass, const void *args) {
    const tern_rope_backward_args *a = args;
    const tern_tensor *all[] = {a->dq_out, a->dq, a->dk_out, a->dk, a->dv_out, a->dv};
    const tern_tensor *saved[] = {a->dcos ? a->forward->q : NULL, a->dcos ? a->forward->k : NULL,
                                  NULL};
    angles n = read_angles(pass, a->forward, all, 6);
    token t = {.cos = ref_temporary(pass, n.rotated), .sin = ref_temporary(pass, n.rotated)};
    double *dcos = ref_gradient(pass, "dcos", a->dcos, a->accumulate),
           *dsin = ref_gradient(pass, "dsin", a->dsin, a->accumulate);
    for (size_t part = 0; part < 3; part++) {
        const tern_tensor *many = all[2 * part],
                          *few = all[2 * part + 1] ? all[2 * part + 1] : saved[part];
        const double *dy = ref_input(pass, many).values, *x = ref_input(pass, saved[part]).values;
        double *dx = ref_output(pass, (const char *[]){"dq", "dk", "dv"}[part], all[2 * part + 1]);
        for (int64_t i = 0; few && i < n.batch * n.length; i++) {
            int64_t b = i / n.length, s = i % n.length, heads = heads_of(many ? many : few);
            find_token(pass, &n, b, s, &t);
            for (int64_t h = 0; h < heads && !t.is_unused; h++) {
                int64_t row = row_of(few, b, h * heads_of(few) / heads, s);
                gradients g = {x ? x + row : NULL, dx ? dx + row : NULL, dcos, dsin};
                for (int64_t c = 0; c < dim_of(few); c++)
                    if (t.is_bad && part < 2 && n.rotated) {
                        if (g.dx) g.dx[c] = NAN;
                    } else if (many) {
                        spread(pass, &n, &t, part == 2, dy[row_of(many, b, h, s) + c], c, g);
                    }
            }
        }
    }
}

ref_expectation *ref_expect_rope_backward(tern_stream *stream,
                                          const tern_rope_backward_args *args) {
    return ref_expect(stream, backward, args);
}

double *ref_rotated(ref_pass *pass, const tern_rope_args *args, const tern_tensor *x,
                    const double *values, bool is_gradient) {
    angles n = read_angles(pass, args, &x, 1);
    token t = {.cos = ref_temporary(pass, n.rotated), .sin = ref_temporary(pass, n.rotated)};
    double *results = ref_temporary(pass, n.batch * heads_of(x) * n.length * dim_of(x));
    for (int64_t i = 0; i < n.batch * n.length; i++) {
        find_token(pass, &n, i / n.length, i % n.length, &t);
        for (int64_t h = 0; h < heads_of(x) && !t.is_unused; h++) {
            int64_t row = row_of(x, i / n.length, h, i % n.length);
            for (int64_t c = 0; c < dim_of(x); c++)
                if (is_gradient && !t.is_bad)
                    spread(pass, &n, &t, false, values[row + c], c,
                           (gradients){.dx = results + row});
                else
                    results[row + c] = rotate(pass, &n, &t, false, values + row, c);
        }
    }
    return results;
}
