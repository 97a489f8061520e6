/* An embedding of `rows` uniformly random ids, and its dense gradient. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"

typedef struct embedding_calls {
    tern_embedding_args forward;
    tern_embedding_backward_args backward;
} embedding_calls;

static int64_t count_distinct(trial *t, const int64_t *ids, int64_t count, int64_t below) {
    bool *seen = trial_host_memory(t, (size_t)below * sizeof *seen);
    int64_t distinct = 0;
    for (int64_t i = 0; i < count; i++) {
        distinct += !seen[ids[i]];
        seen[ids[i]] = true;
    }
    return distinct;
}

static void *set_up(trial *t) {
    int64_t rows = trial_parameter(t, "rows"), vocabulary = trial_parameter(t, "vocabulary");
    tern_dtype dtype = (tern_dtype)trial_parameter(t, "dtype");
    tensor_shape table = SHAPE(vocabulary, trial_parameter(t, "width"));
    embedding_calls calls = {TERN_EMBEDDING_ARGS_INIT, TERN_EMBEDDING_BACKWARD_ARGS_INIT};
    tern_embedding_args *f = &calls.forward;
    tern_embedding_backward_args *b = &calls.backward;
    const int64_t *ids = trial_draw(t, rows, vocabulary);
    f->ids = b->ids = trial_upload(t, TERN_I64, SHAPE(rows), ids);
    if (trial_has(t, FORWARD))
        f->table = trial_input(t, dtype, table), f->out = matrix(t, trial_output);
    if (trial_has(t, BACKWARD))
        b->dout = matrix(t, trial_input), b->dtable = trial_output(t, dtype, table);
    /* A row of the table needn't be read twice, or at all if no id names it. */
    const tern_tensor *read =
        trial_slice(t, f->table, 0, 0, count_distinct(t, ids, rows, vocabulary));
    TRIAL_MOVES(t, f->ids, read, f->out, b->dout, b->dtable);
    return KEEP(t, calls);
}

static void call(trial *t, void *state) {
    const embedding_calls *calls = state;
    if (trial_has(t, FORWARD)) CALL(t, embedding, &calls->forward);
    if (trial_has(t, BACKWARD)) CALL(t, embedding_backward, &calls->backward);
}

static void expect(trial *t, void *state) {
    const embedding_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_embedding_args f = calls->forward;
        tern_embedding_backward_args b = calls->backward;
        const tern_tensor **matrices[] = {&f.table, &f.out, &b.dout, &b.dtable};
        for (size_t m = 0; m < COUNT_OF(matrices); m++)
            *matrices[m] = trial_columns(t, *matrices[m], column_window(t, i));
        if (trial_has(t, FORWARD)) EXPECT(t, embedding, &f);
        if (trial_has(t, BACKWARD)) EXPECT(t, embedding_backward, &b);
    }
}

const family embedding_family = {
    set_up, call, expect, {MATRIX_DEFAULTS, {"vocabulary", 32000, 250}}};
