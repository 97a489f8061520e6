#include "models/training.h"

static tern_tensor filled(lm_work *work, tern_dtype dtype, int rank, const int64_t *shape,
                          double value) {
    tern_tensor tensor = lm_tensor(work, dtype, rank, shape);
    lm_fill(work, &tensor, value);
    return tensor;
}

static tern_tensor copy_in_f32(lm_work *work, const tern_tensor *x) {
    tern_tensor out = lm_tensor(work, TERN_F32, x->rank, x->shape);
    lm_copy(work, x, &out);
    return out;
}

/* AdamW's arguments for each parameter, with new moments. */
static tern_adamw_args create_optimiser(lm_work *work, const lm_weights *weights, float decay) {
    int64_t count = weights->count;
    tern_tensor *values = lm_allocate(work, count, sizeof *values);
    tern_tensor *gradients = lm_allocate(work, count, sizeof *gradients);
    tern_tensor *first = lm_allocate(work, count, sizeof *first);
    tern_tensor *second = lm_allocate(work, count, sizeof *second);
    tern_tensor *masters =
        weights->dtype == TERN_F32 ? NULL : lm_allocate(work, count, sizeof *masters);
    float *decays = lm_allocate(work, count, sizeof *decays);
    for (int64_t i = 0; i < count; i++) {
        const tern_tensor *value = &weights->list[i].value;
        values[i] = *value;
        gradients[i] = weights->list[i].gradient;
        first[i] = filled(work, TERN_F32, value->rank, value->shape, 0);
        second[i] = filled(work, TERN_F32, value->rank, value->shape, 0);
        if (masters) masters[i] = copy_in_f32(work, value);
        decays[i] = value->rank > 1 ? decay : 0;
    }
    tern_adamw_args adamw = TERN_ADAMW_ARGS_INIT;
    adamw.weights = values;
    adamw.gradients = gradients;
    adamw.first_moments = first;
    adamw.second_moments = second;
    adamw.master_weights = masters;
    adamw.weight_decays = decays;
    adamw.count = (int32_t)count;
    return adamw;
}

static float loss_scale_of(const lm_training *t) {
    return t->options.loss_scale > 0 ? t->options.loss_scale : 1;
}

lm_training *lm_create_training(lm_work *work, const lm_model *model, lm_training_options options) {
    lm_training *t = lm_allocate(work, 1, sizeof *t);
    t->options = options;
    t->labels = lm_tensor(work, TERN_I32, LM_SHAPE(options.batch * options.length));
    t->rate = filled(work, TERN_F32, LM_SHAPE(1), options.rate);
    t->loss = lm_tensor(work, TERN_F32, LM_SHAPE(1));
    t->sum_of_squares = lm_tensor(work, TERN_F32, LM_SHAPE(1));
    t->steps = filled(work, TERN_I32, LM_SHAPE(1), 0);

    /* Apart from `steps`, so that a skipped step's successor drops other elements. */
    if (options.has_dropout) t->dropout_counter = filled(work, TERN_I32, LM_SHAPE(1), 0);
    t->randomness = (tern_randomness)TERN_RANDOMNESS_INIT;
    t->randomness.seed = options.seed;
    t->randomness.sample_offset = options.first_sequence;
    t->randomness.device_counter = &t->dropout_counter;
    t->pass = lm_create_pass(work, model,
                             (lm_pass_options){
                                 .batch = options.batch,
                                 .length = options.length,
                                 .has_backward = true,
                                 .randomness = options.has_dropout ? &t->randomness : NULL,
                             });

    t->adamw = create_optimiser(work, &model->weights, options.decay);
    t->adamw.sum_of_squares = &t->sum_of_squares;
    t->adamw.device_learning_rate = &t->rate;
    t->adamw.device_steps = &t->steps;
    if (options.max_norm > 0) t->adamw.max_norm = options.max_norm;
    if (options.loss_scale > 0 || options.is_shared)
        t->dloss = filled(work, TERN_F32, LM_SHAPE(1), loss_scale_of(t));
    t->adamw.gradient_scale = 1 / loss_scale_of(t);
    return t;
}

void lm_set_progress(lm_work *work, const lm_training *t, int64_t steps, int64_t updates) {
    lm_upload(work, &t->steps, &(int32_t){(int32_t)updates});
    if (t->options.has_dropout) lm_upload(work, &t->dropout_counter, &(int32_t){(int32_t)steps});
}

void lm_set_label_count(lm_work *work, const lm_training *t, int64_t count) {
    lm_upload(work, &t->dloss, &(float){loss_scale_of(t) / (float)count});
}

void lm_train_step(lm_work *work, const lm_training *t) {
    lm_find_gradients(work, t);
    lm_update_weights(work, t);
}

void lm_find_gradients(lm_work *work, const lm_training *t) {
    lm_forward(work, t->pass);

    tern_cross_entropy_args loss = TERN_CROSS_ENTROPY_ARGS_INIT;
    loss.logits = loss.dlogits = &t->pass->logits;
    loss.labels = &t->labels;
    loss.ignore_index = LM_NO_LABEL;
    loss.softcap = t->pass->model->config.logit_softcap;
    loss.loss = &t->loss;
    loss.dloss = lm_given(&t->dloss);
    if (t->options.is_shared) loss.reduction = TERN_REDUCE_SUM;
    LM_CALL(work, cross_entropy, &loss);

    lm_backward(work, t->pass, loss.dlogits);
}

void lm_update_weights(lm_work *work, const lm_training *t) {
    tern_sum_of_squares_args norm = TERN_SUM_OF_SQUARES_ARGS_INIT;
    norm.tensors = t->adamw.gradients;
    norm.count = t->adamw.count;
    norm.out = &t->sum_of_squares;
    LM_CALL(work, sum_of_squares, &norm);
    LM_CALL(work, adamw, &t->adamw);

    tern_increment_args advance = TERN_INCREMENT_ARGS_INIT;
    advance.counter = lm_given(&t->dropout_counter);
    if (advance.counter) LM_CALL(work, increment, &advance);
}
