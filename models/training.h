/* One step of training: forward, mean cross-entropy, backward, clipping and AdamW. All that changes
 * from step to step is on the device, so a step can be recorded once and replayed. */
#ifndef MODELS_TRAINING_H
#define MODELS_TRAINING_H

#include "models/model.h"

enum { LM_NO_LABEL = -100 };

typedef struct lm_training_options {
    int64_t batch, length;
    float rate;
    float decay;      /* of matrices; biases and norms have none */
    float max_norm;   /* of all gradients together; 0 never clips */
    float loss_scale; /* keeps f16 gradients from underflowing; 0 for none */
    bool has_dropout;
    uint64_t seed;
    /* It has one rank's share of a larger batch, from that batch's `first_sequence` on. */
    bool is_shared;
    int64_t first_sequence;
} lm_training_options;

typedef struct lm_training {
    lm_training_options options;
    /* Inputs, with pass->ids. */
    lm_pass *pass;
    tern_tensor labels; /* [batch * length], i32: the token after each, or LM_NO_LABEL */
    tern_tensor rate;   /* one f32 */
    /* Results. The gradients stay in the model, unclipped and times the loss scale. */
    tern_tensor loss; /* one f32: the mean, or a share's sum */
    tern_tensor
        sum_of_squares; /* one f32, of those gradients. If it isn't finite, no step is taken */
    tern_tensor steps;  /* one i32: those taken */

    tern_tensor dloss, dropout_counter;
    tern_randomness randomness;
    tern_adamw_args adamw;
} lm_training;

/* The model needs gradients, and its weights: master copies of 16-bit ones are taken now. */
lm_training *lm_create_training(lm_work *work, const lm_model *model, lm_training_options options);

/* For a run that goes on: the steps so far, and those of them that weren't skipped. It waits. */
void lm_set_progress(lm_work *work, const lm_training *training, int64_t steps, int64_t updates);

/* These three only enqueue. A step is the other two, between which ranks sum their gradients. */
void lm_train_step(lm_work *work, const lm_training *training);
void lm_find_gradients(lm_work *work, const lm_training *training);
void lm_update_weights(lm_work *work, const lm_training *training);

/* Before each step of a share: the labels in the whole batch, so that the shares' gradients add up
 * to that of its mean loss. It waits. */
void lm_set_label_count(lm_work *work, const lm_training *training, int64_t count);

#endif
