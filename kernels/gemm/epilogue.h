/* What becomes of a run of sums: the formulas of tern/gemm.h. The side output is product_out, or
 * with a SAVED product, dgate. */
#include "common/activations.h"
#include "common/random.h"
#include "gemm/params.h"
#include "tile/views.h"

#define EPILOGUE_PARAMETERS                                                                      \
    TK_GLOBAL void *bias, TK_GLOBAL void *gate, TK_GLOBAL void *saved, TK_GLOBAL void *residual, \
        TK_GLOBAL const void *counter, gemm_epilogue_params e
#define EPILOGUE(out) epilogue_of(out, bias, gate, saved, residual, counter, e)

typedef struct {
    tk_view out, bias, gate, saved, residual;
    gemm_epilogue_params p;
} epilogue;

TK_FUNCTION epilogue epilogue_of(tk_view out, EPILOGUE_PARAMETERS) {
    if (DROPS)
        e.key =
            random_key(e.key, COUNTER_TYPE ? tk_load_index(COUNTER_TYPE, counter, e.counter) : 0);
    epilogue made = {out,
                     tk_view_of(bias, e.bias),
                     tk_view_of(gate, e.gate),
                     tk_view_of(saved, e.saved),
                     tk_view_of(residual, e.residual),
                     e};
    return made;
}

TK_FUNCTION tk_run read_bias(const epilogue *e, int column) {
    tk_place at = {{0, 0}, 0, column};
    return BIAS_TYPE ? tk_read_run(BIAS_TYPE, RUN, e->bias, at) : tk_zero_run();
}

TK_FUNCTION float dropped(const epilogue *e, tk_place at, float x) {
    if (!DROPS) return x;
    u64 row = e->p.first_row +
              (u64)((at.outer[0] * e->p.inner_count + at.outer[1]) * e->out.layout.rows + at.row);
    u32 draw = dropout_row_factor(random_row_key(e->p.key, row)) *
               dropout_column_factor(e->p.key, (u32)at.column);
    return x * (draw > e->p.drop_threshold ? e->p.keep_scale : 0);
}

typedef struct {
    tk_run gate, saved, residual, old;
} run_inputs;

TK_FUNCTION run_inputs read_inputs(const epilogue *e, tk_place at) {
    run_inputs in;
    in.gate = GATE_TYPE ? tk_read_run(GATE_TYPE, RUN, e->gate, at) : tk_zero_run();
    in.saved = SAVED_TYPE ? tk_read_run(SAVED_TYPE, RUN, e->saved, at) : tk_zero_run();
    in.residual = RESIDUAL_TYPE ? tk_read_run(RESIDUAL_TYPE, RUN, e->residual, at) : tk_zero_run();
    in.old = ADDS_OUT ? tk_read_run(OUT_TYPE, RUN, e->out, at) : tk_zero_run();
    return in;
}

TK_FUNCTION void finish_run(const epilogue *e, tk_place at, const float *sums, tk_run bias_run,
                            run_inputs in, float *out, float *side) {
    float bias[RUN], gate[RUN], saved[RUN], residual[RUN], old[RUN];
    if (BIAS_TYPE) tk_widen(BIAS_TYPE, RUN, bias_run, bias);
    if (GATE_TYPE) tk_widen(GATE_TYPE, RUN, in.gate, gate);
    if (SAVED_TYPE) tk_widen(SAVED_TYPE, RUN, in.saved, saved);
    if (RESIDUAL_TYPE) tk_widen(RESIDUAL_TYPE, RUN, in.residual, residual);
    if (ADDS_OUT) tk_widen(OUT_TYPE, RUN, in.old, old);
    TK_EACH (i, RUN) {
        float p = BIAS_TYPE ? tk_fma(sums[i], e->p.alpha, bias[i])
                  : SCALES  ? sums[i] * e->p.alpha
                            : sums[i];
        if (SAVED_TYPE) {
            p = dropped(e, tk_moved(at, 0, i), p);
            out[i] = p * (GATE_TYPE ? activate_for_gradient(KIND, gate[i])
                                    : activation_derivative(KIND, saved[i]));
            side[i] = GATE_TYPE ? p * saved[i] * activation_derivative(KIND, gate[i]) : 0;
        } else {
            out[i] = dropped(e, tk_moved(at, 0, i),
                             GATE_TYPE ? activate(KIND, gate[i]) * p : activate(KIND, p));
            side[i] = p;
        }
        if (RESIDUAL_TYPE) out[i] += residual[i];
        if (ADDS_OUT) out[i] = tk_fma(old[i], e->p.beta, out[i]);
    }
}

TK_FUNCTION void finish_and_store(const epilogue *e, tk_view side, tk_place at, const float *sums,
                                  tk_run bias, run_inputs in) {
    float outs[RUN], sides[RUN];
    finish_run(e, at, sums, bias, in, outs, sides);
    tk_store_run(OUT_TYPE, RUN, e->out, at, outs);
    if (SIDE_TYPE) tk_store_run(SIDE_TYPE, RUN, side, at, sides);
}
