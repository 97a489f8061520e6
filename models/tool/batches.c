#include "models/tool/batches.h"

#include <inttypes.h>

#include "models/files/io.h"
#include "models/training.h"

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static lm_sequences cut(lm_work *work, lm_sequences whole, int64_t length, int64_t least) {
    int64_t most = 0;
    for (int64_t i = 0; i < whole.count; i++)
        for (int64_t start = 0; start < whole.list[i].length; start += length) most++;
    lm_sequences pieces = {lm_allocate(work, most, sizeof *pieces.list), 0};
    for (int64_t i = 0; i < whole.count; i++) {
        lm_sequence s = whole.list[i];
        for (int64_t start = 0; start + least <= s.length; start += length)
            pieces.list[pieces.count++] =
                (lm_sequence){s.ids + start, smaller(length, s.length - start)};
    }
    return pieces;
}

batches plan_batches(lm_work *work, const lm_config *config, lm_sequences sequences, int64_t batch,
                     int64_t length, int64_t least) {
    batches plan = {.length = smaller(lm_longest(sequences), length ? length : INT64_MAX)};
    plan.sequences = cut(work, sequences, plan.length, least);
    plan.rows = plan.batch = smaller(batch, plan.sequences.count);
    if (!plan.batch)
        LM_REFUSE(work, "there is nothing to predict: no sequence has two tokens");
    else if (config->learned_positions && plan.length > config->learned_positions)
        LM_REFUSE(work,
                  "a sequence of %" PRId64 " tokens is too long for the model's %" PRId64
                  " positions; --length cuts sequences into pieces",
                  plan.length, config->learned_positions);
    if (work->status) return plan;
    plan.ids = lm_allocate(work, plan.batch * plan.length, sizeof *plan.ids);
    plan.labels = lm_allocate(work, plan.batch * plan.length, sizeof *plan.labels);
    return plan;
}

void share_batches(batches *plan, int rank, int rank_count) {
    plan->rows = (plan->batch + rank_count - 1) / rank_count;
    plan->first_row = rank * plan->rows;
}

static lm_sequence sequence_at(const batches *plan, int64_t index) {
    return plan->sequences.list[index % plan->sequences.count];
}

int64_t upload_batch(lm_work *work, const batches *plan, int64_t first, int64_t count,
                     lm_pass *pass, const tern_tensor *labels) {
    int64_t label_count = 0, longest = 0;
    for (int64_t row = 0; row < smaller(count, plan->batch); row++) {
        int64_t length = sequence_at(plan, first + row).length;
        if (length > longest) longest = length;
        label_count += length - 1;
    }
    for (int64_t row = 0; row < plan->rows; row++) {
        lm_sequence s = {0};
        if (plan->first_row + row < count) s = sequence_at(plan, first + plan->first_row + row);
        for (int64_t i = 0; i < plan->length; i++) {
            plan->ids[row * plan->length + i] = i < s.length ? s.ids[i] : 0;
            plan->labels[row * plan->length + i] = i + 1 < s.length ? s.ids[i + 1] : LM_NO_LABEL;
        }
    }
    /* As transformers has it for a batch that is padded only to its own longest sequence. */
    tern_rope_scaling scaling = pass->model->config.rope.scaling;
    if (scaling == TERN_ROPE_DYNAMIC || scaling == TERN_ROPE_LONGROPE)
        lm_set_rope_length(work, pass, longest);
    lm_upload(work, &pass->ids, plan->ids);
    lm_upload(work, labels, plan->labels);
    return label_count;
}
