/* AdamW, straight from the formulas in tern/adamw.h. */
#include "reference/shapes.h"

#include <math.h>

/* What the tensors with one count of steps share. */
typedef struct {
    bool is_skipped;
    double rate, gradient_factor, first_correction, second_correction;
} step;

static step read_step(ref_pass *pass, const tern_adamw_args *a, const char *name,
                      const tern_tensor *count) {
    const double *squares = ref_input(pass, a->sum_of_squares).values,
                 *rate = ref_input(pass, a->device_learning_rate).values;
    double *steps = ref_gradient(pass, name, count, true), clip = 1;
    if (squares && !isfinite(*squares)) return (step){.is_skipped = true};
    if (squares) {
        double norm = R(R(sqrt(*squares)) * fabsf(a->gradient_scale));
        clip = fmin(1, R(a->max_norm / R(norm + R(1e-6))));
    }
    double t = steps ? ++*steps : (double)a->step;
    return (step){false, rate ? *rate : a->learning_rate, R(a->gradient_scale * clip),
                  R(1 - pow(a->beta1, t)), R(1 - pow(a->beta2, t))};
}

static double blend(const ref_pass *pass, double beta, double old, double latest) {
    return R(R(R(beta) * old) + R(R(1 - beta) * latest));
}

static void update(ref_pass *pass, const tern_adamw_args *a, step s, int64_t n) {
    bool has_master = a->master_weights && a->master_weights[n].dtype;
    ref_array gradient = ref_input(pass, &a->gradients[n]);
    double *m = ref_gradient(pass, "first_moments", &a->first_moments[n], true),
           *v = ref_gradient(pass, "second_moments", &a->second_moments[n], true),
           *weight = ref_gradient(pass, "weights", &a->weights[n], true),
           *w = has_master ? ref_gradient(pass, "master_weights", &a->master_weights[n], true)
                           : weight;
    double shrink = R(1 - R(s.rate * (a->weight_decays ? a->weight_decays[n] : a->weight_decay)));
    for (int64_t i = 0; i < gradient.count && !s.is_skipped; i++) {
        double g = R(gradient.values[i] * s.gradient_factor);
        m[i] = blend(pass, a->beta1, m[i], g);
        v[i] = blend(pass, a->beta2, v[i], R(g * g));
        double deviation = R(R(sqrt(R(v[i] / s.second_correction))) + a->epsilon),
               move = R(R(R(s.rate * m[i]) / s.first_correction) / deviation);
        weight[i] = w[i] = R(R(w[i] * shrink) - move);
    }
}

REFERENCE(adamw, tern_adamw_args) {
    step s = read_step(pass, a, "device_steps", a->device_steps);
    if (s.is_skipped) ref_allow_no_error(pass);
    for (int64_t n = 0; n < a->count; n++) {
        if (a->device_step_counts)
            s = read_step(pass, a, "device_step_counts", &a->device_step_counts[n]);
        update(pass, a, s, n);
    }
}
