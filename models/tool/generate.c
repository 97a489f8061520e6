#include <inttypes.h>
#include <stdio.h>

#include "models/generation.h"
#include "models/tool/commands.h"

static void print_sequences(lm_sequences sequences) {
    for (int64_t i = 0; i < sequences.count; i++) {
        lm_sequence s = sequences.list[i];
        for (int64_t j = 0; j < s.length; j++)
            printf("%" PRId32 "%c", s.ids[j], j + 1 < s.length ? ' ' : '\n');
    }
    fflush(stdout);
}

void command_generate(lm_work *work, const options *o, const inputs *in) {
    lm_check_prompts(work, &in->config, in->sequences, o->max_new_tokens);
    if (work->status) return;
    warn_if_too_long(in, lm_longest(in->sequences) + o->max_new_tokens - 1);
    if (in->info.decoding_settings)
        fprintf(stderr,
                "tern-lm: warning: generation is plainly greedy, and ignores the folder's %s\n",
                in->info.decoding_settings);
    const lm_model *model = load_model(work, o, in, 0);
    lm_generation_options how = {.max_new_tokens = o->max_new_tokens,
                                 .stop_ids = in->info.eos_ids,
                                 .stop_count = o->ignores_eos ? 0 : in->info.eos_count};
    for (int64_t first = 0; first < in->sequences.count && !work->status; first += o->batch) {
        int64_t left = in->sequences.count - first;
        lm_sequences prompts = {in->sequences.list + first, left < o->batch ? left : o->batch};
        /* Its own work, so that a batch's cache is freed before the next one's is made. */
        lm_work batch = {
            .device = work->device, .stream = work->stream, .device_bytes = work->device_bytes};
        print_sequences(lm_generate(&batch, model, prompts, how));
        if (batch.status) lm_fail(work, batch.status, "%s", batch.message);
        lm_free(&batch);
    }
}
