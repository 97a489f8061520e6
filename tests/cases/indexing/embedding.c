/* Embedding and scatter. */
#include "tests/cases/choices.h"

static form any_table_for(test_context *t, form f) {
    int64_t width = f.shape[f.rank - 1], most = (t->is_tiny ? 400 : 150000) / width;
    return (form){f.dtype,
                  2,
                  {pick(t, 1,
                        most > 9 && chance(t, 40) ? 9
                        : most > 5000             ? 5000
                                                  : most),
                   width}};
}

static tern_tensor *any_ids(test_context *t, form f, form table) {
    return uniform(t, any_index(t), f.rank - 1, f.shape, 0, (double)table.shape[0]);
}

static void embedding(test_context *t) {
    form f = any_form(t, 1), table = any_table_for(t, f);
    tern_embedding_args a = TERN_EMBEDDING_ARGS_INIT;
    a.table = any_input(t, table), a.ids = any_ids(t, f, table), a.out = any_output(t, f);
    check_embedding(t, &a);
}

static void embedding_backward(test_context *t) {
    form f = any_form(t, 1), table = any_table_for(t, f);
    tern_embedding_backward_args a = TERN_EMBEDDING_BACKWARD_ARGS_INIT;
    a.accumulate = chance(t, 40);
    a.ids = any_ids(t, f, table), a.dout = any_terms(t, f, form_count(table));
    a.dtable = any_total(t, table, a.accumulate);
    check_embedding_backward(t, &a);
}

static form any_cache_for(test_context *t, form f) {
    f.shape[f.rank - 2] += pick(t, 0, f.shape[f.rank - 2]);
    return f;
}

/* Each list is the start of a shuffle, so that no row is written twice. */
static tern_tensor *any_slots(test_context *t, form f, form cache) {
    int64_t length = f.shape[f.rank - 2], height = cache.shape[f.rank - 2];
    form lists = maybe_reduced(t, without_last_axis(without_last_axis(f)));
    double *slots = temporary(t, form_count(lists) * length), *order = temporary(t, height);
    for (int64_t list = 0; list < form_count(lists); list++) {
        for (int64_t i = 0; i < height; i++) {
            int64_t other = pick(t, 0, i);
            order[i] = order[other], order[other] = (double)i;
        }
        memcpy(slots + list * length, order, (size_t)length * sizeof *order);
    }
    lists.shape[lists.rank++] = length;
    return filled(t, any_index(t), lists.rank, lists.shape, slots);
}

static void scatter(test_context *t) {
    form f = any_form(t, 2), cache = any_cache_for(t, f);
    tern_scatter_args a = TERN_SCATTER_ARGS_INIT;
    a.rows = any_input(t, f), a.indices = any_slots(t, f, cache), a.out = any_input(t, cache);
    check_scatter(t, &a);
}

static void scatter_backward(test_context *t) {
    form f = any_form(t, 2), cache = any_cache_for(t, f);
    tern_scatter_backward_args a = TERN_SCATTER_BACKWARD_ARGS_INIT;
    a.indices = any_slots(t, f, cache), a.dout = any_input(t, cache), a.drows = any_output(t, f);
    check_scatter_backward(t, &a);
}

void random_embedding(test_context *t, uint64_t seed) {
    static void (*const ops[])(test_context *) = {embedding, embedding_backward, scatter,
                                                  scatter_backward, embedding_backward};
    begin_case(t, __func__, seed);
    ops[seed % COUNT(ops)](t);
}
