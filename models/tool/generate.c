#include <inttypes.h>
#include <stdio.h>

#include "models/files/generation_config.h"
#include "models/generation.h"
#include "models/tool/commands.h"

enum { DEFAULT_NEW_TOKENS = 32 };

static void print_sequences(lm_sequences sequences) {
    for (int64_t i = 0; i < sequences.count; i++) {
        lm_sequence s = sequences.list[i];
        for (int64_t j = 0; j < s.length; j++)
            printf("%" PRId32 "%c", s.ids[j], j + 1 < s.length ? ' ' : '\n');
    }
    fflush(stdout);
}

void command_generate(lm_work *work, const options *o, const inputs *in) {
    lm_decoding how = lm_read_generation_config(work, in->folder, in->config.vocabulary);
    how.ignores_eos = o->ignores_eos;
    if (o->max_new_tokens) how.max_new_tokens = o->max_new_tokens;
    if (!how.max_new_tokens && !how.max_length) how.max_new_tokens = DEFAULT_NEW_TOKENS;
    lm_check_prompts(work, &in->config, in->sequences, &how);
    if (work->status) return;
    warn_if_too_long(in, lm_positions_needed(in->sequences, &how));
    const lm_model *model = load_model(work, o, in, 0);
    for (int64_t first = 0; first < in->sequences.count && !work->status; first += o->batch) {
        int64_t left = in->sequences.count - first;
        lm_sequences prompts = {in->sequences.list + first, left < o->batch ? left : o->batch};
        /* Its own work, so that a batch's cache is freed before the next one's is made. */
        lm_work batch = lm_branch(work);
        print_sequences(lm_generate(&batch, model, prompts, &how));
        lm_join(work, &batch);
    }
}
