#include <inttypes.h>
#include <math.h>

#include "models/files/npy.h"
#include "models/tool/batches.h"
#include "models/tool/commands.h"
#include "models/training.h"

typedef struct evaluation {
    batches plan;
    lm_pass *pass;
    tern_tensor labels, loss;
    /* With --logits: room for one sequence's, dense and in f32, on the device and on the host. */
    tern_tensor dense_logits;
    float *host_logits;
} evaluation;

static void prepare(lm_work *work, evaluation *e, const lm_model *model, bool keeps_logits) {
    int64_t batch = e->plan.batch, length = e->plan.length, vocabulary = model->config.vocabulary;
    e->pass = lm_create_pass(work, model, (lm_pass_options){.batch = batch, .length = length});
    e->labels = lm_tensor(work, TERN_I32, LM_SHAPE(batch * length));
    e->loss = lm_tensor(work, TERN_F32, LM_SHAPE(1));
    if (!keeps_logits) return;
    e->dense_logits = lm_tensor(work, TERN_F32, LM_SHAPE(length, vocabulary));
    if (!work->status) e->host_logits = lm_allocate(work, length * vocabulary, sizeof(float));
}

static void require_finite(lm_work *work, const evaluation *e, const char *name,
                           const float *values, int64_t count) {
    for (int64_t i = 0; i < count && !work->status; i++)
        if (!isfinite(values[i]))
            lm_fail(work, TERN_ERROR_DEVICE_DATA,
                    "%s isn't finite: the weights are damaged, or the model overflows %s", name,
                    tern_dtype_name(e->pass->logits.dtype));
}

static float sum_of_losses(lm_work *work, const evaluation *e) {
    if (work->status) return 0;
    lm_forward(work, e->pass);
    tern_cross_entropy_args args = TERN_CROSS_ENTROPY_ARGS_INIT;
    args.logits = &e->pass->logits;
    args.labels = &e->labels;
    args.ignore_index = LM_NO_LABEL;
    args.loss = &e->loss;
    args.softcap = e->pass->model->config.logit_softcap;
    args.reduction = TERN_REDUCE_SUM;
    LM_CALL(work, cross_entropy, &args);
    float sum = 0;
    lm_download(work, &sum, &e->loss);
    require_finite(work, e, "the loss", &sum, 1);
    return sum;
}

static void write_logits(lm_work *work, const evaluation *e, const lm_npy_writer *file, int64_t row,
                         int64_t tokens) {
    if (work->status) return;
    int64_t length = e->plan.length;
    tern_tensor logits = lm_sliced(work, e->pass->logits, 0, row * length, (row + 1) * length);
    lm_copy(work, &logits, &e->dense_logits);
    tern_tensor unpadded = lm_sliced(work, e->dense_logits, 0, 0, tokens);
    lm_download(work, e->host_logits, &unpadded);
    /* The loss doesn't depend on the last token's. */
    require_finite(work, e, "a logit", e->host_logits, tokens * unpadded.shape[1]);
    float cap = e->pass->model->config.logit_softcap;
    for (int64_t i = 0; cap && i < tokens * unpadded.shape[1]; i++)
        e->host_logits[i] = cap * tanhf(e->host_logits[i] / cap);
    lm_write_npy(work, file, e->host_logits, tokens * unpadded.shape[1]);
}

void command_eval(lm_work *work, const options *o, const inputs *in) {
    /* A lone token has logits, though it adds nothing to the loss. */
    int64_t least = o->logits ? 1 : 2;
    evaluation e = {.plan =
                        plan_batches(work, &in->config, in->sequences, o->batch, o->length, least)};
    if (work->status) return;
    warn_if_too_long(in, e.plan.length);
    lm_sequences pieces = e.plan.sequences;
    int64_t tokens = 0, predicted = 0;
    for (int64_t i = 0; i < pieces.count; i++) tokens += pieces.list[i].length;
    lm_npy_writer *file =
        o->logits ? lm_begin_npy(work, o->logits, tokens, in->config.vocabulary) : NULL;
    prepare(work, &e, load_model(work, o, in, 0), o->logits);

    lm_set_preparing(work, true);
    lm_forward(work, e.pass);
    lm_set_preparing(work, false);

    double sum = 0;
    for (int64_t first = 0; first < pieces.count && !work->status; first += e.plan.batch) {
        int64_t left = pieces.count - first, count = left < e.plan.batch ? left : e.plan.batch;
        predicted += upload_batch(work, &e.plan, first, count, e.pass, &e.labels);
        sum += sum_of_losses(work, &e);
        for (int64_t row = 0; file && row < count; row++)
            write_logits(work, &e, file, row, pieces.list[first + row].length);
    }
    if (file) lm_end_npy(work, file);
    if (work->status) return;
    double loss = sum / (double)predicted;
    if (predicted)
        printf("loss %.6f  perplexity %.4f  over %" PRId64 " predicted tokens\n", loss, exp(loss),
               predicted);
    else
        puts("nothing to predict: no sequence has two tokens");
}
