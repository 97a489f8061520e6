#include "models/tool/stepper.h"

static tern_graph *record(lm_work *work, void (*enqueue)(lm_work *, const lm_training *),
                          const lm_training *training) {
    tern_graph *graph = NULL;
    if (work->status || !lm_ok(work, tern_graph_begin(work->stream))) return NULL;
    enqueue(work, training);
    lm_ok(work, tern_graph_end(work->stream, &graph));
    return graph;
}

static void replay(lm_work *work, tern_graph *graph) {
    if (!work->status) lm_ok(work, tern_graph_launch(work->stream, graph));
}

stepper create_stepper(lm_work *work, lm_ranks *ranks, const lm_training *training) {
    stepper s = {.training = training};
    if (!training->options.is_shared) {
        s.graph = record(work, lm_train_step, training);
        return s;
    }
    s.reducer = lm_create_reducer(work, ranks);
    s.graph = record(work, lm_find_gradients, training);
    s.update = record(work, lm_update_weights, training);
    int64_t count = training->adamw.count;
    s.summed = lm_allocate(work, count + 1, sizeof *s.summed);
    for (int64_t i = 0; i < count; i++) s.summed[i] = training->adamw.gradients[i];
    s.summed[count] = training->loss;
    return s;
}

void destroy_stepper(lm_work *work, const stepper *s) {
    tern_graph_destroy(s->graph);
    tern_graph_destroy(s->update);
    lm_destroy_reducer(work, &s->reducer);
}

static float read_loss(lm_work *work, const stepper *s) {
    float loss = 0;
    lm_download(work, &loss, &s->training->loss);
    return loss;
}

float take_step(lm_work *work, const stepper *s, int64_t label_count) {
    if (!s->training->options.is_shared) {
        replay(work, s->graph);
        return read_loss(work, s);
    }
    lm_set_label_count(work, s->training, label_count);
    replay(work, s->graph);
    lm_reduce(work, &s->reducer, s->summed, s->training->adamw.count + 1);
    replay(work, s->update);
    return read_loss(work, s) / (float)label_count;
}
