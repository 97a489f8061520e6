/* An embedding of `rows` uniformly random ids, and its dense gradient. */
#include "bench/harness/matrix.h"
#include "bench/workloads/families.h"

typedef struct embedding_calls {
    tern_embedding_args forward;
    tern_embedding_backward_args backward;
} embedding_calls;

static int64_t count_distinct(fixture *fx, const int64_t *ids, int64_t count, int64_t below) {
    bool *seen = fixture_host_memory(fx, (size_t)below * sizeof *seen);
    int64_t distinct = 0;
    for (int64_t i = 0; i < count; i++) {
        distinct += !seen[ids[i]];
        seen[ids[i]] = true;
    }
    return distinct;
}

static void *set_up(fixture *fx) {
    int64_t rows = fixture_parameter(fx, "rows"), vocabulary = fixture_parameter(fx, "vocabulary");
    tern_dtype dtype = (tern_dtype)fixture_parameter(fx, "dtype");
    tensor_shape table = SHAPE(vocabulary, fixture_parameter(fx, "width"));
    embedding_calls calls = {TERN_EMBEDDING_ARGS_INIT, TERN_EMBEDDING_BACKWARD_ARGS_INIT};
    tern_embedding_args *f = &calls.forward;
    tern_embedding_backward_args *b = &calls.backward;
    const int64_t *ids = fixture_random_ids(fx, rows, vocabulary);
    f->ids = b->ids = fixture_upload(fx, TERN_I64, SHAPE(rows), ids);
    if (fixture_has(fx, FORWARD))
        f->table = fixture_input(fx, dtype, table), f->out = matrix(fx, fixture_output);
    if (fixture_has(fx, BACKWARD))
        b->dout = matrix(fx, fixture_input), b->dtable = fixture_output(fx, dtype, table);
    /* A row of the table needn't be read twice, or at all if no id names it. */
    const tern_tensor *read =
        fixture_slice(fx, f->table, 0, 0, count_distinct(fx, ids, rows, vocabulary));
    FIXTURE_MOVES(fx, f->ids, read, f->out, b->dout, b->dtable);
    return KEEP(fx, calls);
}

static void call(fixture *fx, void *state) {
    const embedding_calls *calls = state;
    if (fixture_has(fx, FORWARD)) CALL(fx, embedding, &calls->forward);
    if (fixture_has(fx, BACKWARD)) CALL(fx, embedding_backward, &calls->backward);
}

static void expect(fixture *fx, void *state) {
    const embedding_calls *calls = state;
    for (int i = 0; i < WINDOW_COUNT; i++) {
        tern_embedding_args f = calls->forward;
        tern_embedding_backward_args b = calls->backward;
        const tern_tensor **matrices[] = {&f.table, &f.out, &b.dout, &b.dtable};
        for (size_t m = 0; m < COUNT_OF(matrices); m++)
            *matrices[m] = fixture_columns(fx, *matrices[m], column_window(fx, i));
        if (fixture_has(fx, FORWARD)) EXPECT(fx, embedding, &f);
        if (fixture_has(fx, BACKWARD)) EXPECT(fx, embedding_backward, &b);
    }
}

const family embedding_family = {
    set_up, call, expect, {MATRIX_DEFAULTS, {"vocabulary", 32000, 250}}};
