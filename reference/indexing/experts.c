/* Routing, and the moves between tokens and experts' rows. */
#include "reference/shapes.h"

#include <math.h>

static bool is_below(double index, int64_t limit) { return index >= 0 && index < (double)limit; }

static double for_order(double logit) { return isnan(logit) ? INFINITY : logit; }

/* The softmax of one token's logits, over all its experts or only the chosen. */
static void softmax(const ref_pass *pass, const double *logits, int64_t experts,
                    const double *chosen, int64_t choices, bool renormalize, double *shares) {
    double top = -INFINITY, total = 0;
    for (int64_t e = 0; e < experts; e++) top = fmax(top, for_order(logits[e]));
    for (int64_t e = 0; e < experts; e++) shares[e] = R(exp(R(logits[e] - top)));
    for (int64_t i = 0; i < (renormalize ? choices : experts); i++)
        total = R(total + shares[renormalize ? (int64_t)chosen[i] : i]);
    for (int64_t e = 0; e < experts; e++) shares[e] = R(shares[e] / total);
}

REFERENCE(route, tern_route_args) {
    const double *logits = ref_input(pass, a->logits).values;
    double *indices = ref_output(pass, "indices", a->indices),
           *weights = ref_output(pass, "weights", a->weights);
    int64_t experts = ref_width(a->logits), choices = ref_width(a->indices);
    double *shares = ref_temporary(pass, experts), *is_taken = ref_temporary(pass, experts);
    for (int64_t t = 0; t < ref_rows(a->logits); t++, logits += experts, indices += choices) {
        for (int64_t k = 0; k < choices; k++) {
            int64_t best = -1;
            for (int64_t e = 0; e < experts; e++)
                if (!is_taken[e] && (best < 0 || for_order(logits[e]) > for_order(logits[best])))
                    best = e;
            indices[k] = (double)best, is_taken[best] = true;
        }
        softmax(pass, logits, experts, indices, choices, a->renormalize, shares);
        for (int64_t k = 0; k < choices; k++)
            *weights++ = shares[(int64_t)indices[k]], is_taken[(int64_t)indices[k]] = false;
    }
}

REFERENCE(route_backward, tern_route_backward_args) {
    const double *logits = ref_input(pass, a->logits).values,
                 *indices = ref_input(pass, a->indices).values,
                 *dweights = ref_input(pass, a->dweights).values;
    double *dlogits = ref_output(pass, "dlogits", a->dlogits);
    int64_t experts = ref_width(a->logits), choices = ref_width(a->indices);
    double *shares = ref_temporary(pass, experts);
    for (int64_t t = 0; t < ref_rows(a->logits); t++) {
        const double *chosen = indices + t * choices, *g = dweights + t * choices;
        double *d = dlogits + t * experts, mean = 0;
        bool is_bad = false;
        for (int64_t k = 0; k < choices; k++) is_bad |= !is_below(chosen[k], experts);
        for (int64_t e = 0; e < experts && is_bad; e++) d[e] = NAN;
        if (is_bad) continue;
        softmax(pass, logits + t * experts, experts, chosen, choices, a->renormalize, shares);
        for (int64_t k = 0; k < choices; k++) mean = R(mean + R(shares[(int64_t)chosen[k]] * g[k]));
        for (int64_t k = 0; k < choices; k++)
            d[(int64_t)chosen[k]] += a->renormalize ? R(g[k] - mean) : g[k];
        for (int64_t e = 0; e < experts; e++)
            d[e] = R(shares[e] * (a->renormalize ? d[e] : R(d[e] - mean)));
    }
}

REFERENCE(dispatch, tern_dispatch_args) {
    ref_allow_no_error(pass);
    ref_array indices = ref_input(pass, a->indices);
    const double *x = ref_input(pass, a->x).values;
    double *ends = ref_output(pass, "group_ends", a->group_ends),
           *places = ref_output(pass, "places", a->places),
           *rows = ref_output(pass, "rows", a->rows);
    int64_t experts = ref_count(a->group_ends), width = x ? ref_width(a->x) : 0, place = 0;
    for (int64_t e = 0; e <= experts; e++) {
        for (int64_t pair = 0; pair < indices.count; pair++) {
            double index = indices.values[pair];
            if (e < experts ? index != (double)e : is_below(index, experts)) continue;
            for (int64_t c = 0; c < width; c++)
                rows[place * width + c] = x[pair / indices.shape[1] * width + c];
            places[pair] = (double)place++;
        }
        if (e < experts) ends[e] = (double)place;
    }
}

REFERENCE(combine, tern_combine_args) {
    ref_array places = ref_input(pass, a->places);
    const double *rows = ref_input(pass, a->rows).values,
                 *weights = ref_input(pass, a->weights).values,
                 *residual = ref_input(pass, a->residual).values;
    double *out = ref_output(pass, "out", a->out);
    int64_t width = ref_width(a->out), choices = places.shape[1], height = ref_rows(a->rows);
    for (int64_t i = 0; i < ref_count(a->out); i++) {
        for (int64_t pair = i / width * choices; pair < (i / width + 1) * choices; pair++) {
            double place = places.values[pair],
                   value = is_below(place, height) ? rows[(int64_t)place * width + i % width] : NAN;
            out[i] = R(out[i] + (weights ? R(weights[pair] * value) : value));
        }
        if (residual) out[i] = R(out[i] + residual[i]);
    }
}

REFERENCE(combine_backward, tern_combine_backward_args) {
    ref_array places = ref_input(pass, a->places);
    const double *dout = ref_input(pass, a->dout).values, *rows = ref_input(pass, a->rows).values,
                 *weights = ref_input(pass, a->weights).values;
    double *drows = ref_gradient(pass, "drows", a->drows, true),
           *dweights = ref_output(pass, "dweights", a->dweights);
    int64_t width = ref_width(a->dout);
    for (int64_t pair = 0; pair < places.count; pair++) {
        bool is_bad = !is_below(places.values[pair], places.count);
        if (is_bad && dweights) dweights[pair] = NAN;
        for (int64_t c = 0; c < width && !is_bad; c++) {
            int64_t at = (int64_t)places.values[pair] * width + c;
            double g = dout[pair / places.shape[1] * width + c];
            if (drows) drows[at] = weights ? R(weights[pair] * g) : g;
            if (dweights) dweights[pair] = R(dweights[pair] + R(g * rows[at]));
        }
    }
}
