#include <inttypes.h>
#include <stdio.h>

#include "models/limits.h"
#include "models/tool/clock.h"
#include "models/tool/commands.h"
#include "models/tool/starting.h"

enum { DEFAULT_NEW_TOKENS = 32 };

/* Answers end in any order, and are printed in that of the prompts. */
typedef struct printer {
    lm_sequences answers; /* those that have ended */
    int64_t printed;

    int64_t tokens, rows;
    double first_time, last_time;
} printer;

static bool hear(void *context, int64_t prompt, lm_sequence answer, bool has_ended) {
    printer *p = context;
    p->last_time = seconds_since_start();
    if (!p->tokens++) p->first_time = p->last_time;
    if (!has_ended) return true;
    p->answers.list[prompt] = answer;
    for (; p->printed < p->answers.count && p->answers.list[p->printed].length; p->printed++) {
        lm_sequence s = p->answers.list[p->printed];
        for (int64_t i = 0; i < s.length; i++)
            printf("%" PRId32 "%c", s.ids[i], i + 1 < s.length ? ' ' : '\n');
    }
    fflush(stdout);
    return true;
}

static void print_timing(const printer *p, double ready_time) {
    fprintf(stderr, "tern-lm: ready after %.3f s, and the first token after %.3f s\n", ready_time,
            p->first_time);
    int64_t first = lm_min(p->rows, p->answers.count), rest = p->tokens - first;
    double seconds = p->last_time - p->first_time;
    if (rest > 0)
        fprintf(stderr,
                "tern-lm: %" PRId64
                " more tokens in %.3f s: %.1f tokens/s, or %.4f ms for each %" PRId64 "\n",
                rest, seconds, (double)rest / seconds, 1e3 * seconds * (double)first / (double)rest,
                first);
}

void command_generate(lm_work *work, const options *o, const inputs *in) {
    lm_sequences prompts = in->sequences;
    lm_decoding how = read_decoding(work, o, in);
    if (!how.max_new_tokens && !how.max_length) how.max_new_tokens = DEFAULT_NEW_TOKENS;
    lm_check_prompts(work, &in->config, prompts, &how);
    if (work->status) return;
    int64_t positions = lm_positions_needed(prompts, &how), rows = rows_for(o, prompts.count);
    warn_if_too_long(in, positions);

    stored_model stored = open_model(work, o, in);
    bool may_end_early = how.eos_token_id.length && !how.ignores_eos;
    int64_t room =
        find_cache_room(work, o, &stored, rows, may_end_early ? lm_longest(prompts) : positions);
    lm_generator *generator =
        start_generator(work, &stored, (lm_generator_options){&how, rows, room, false}, prompts);
    double ready_time = seconds_since_start();
    printer p = {{lm_allocate(work, prompts.count, sizeof *prompts.list), prompts.count},
                 .rows = rows};
    lm_generate(work, generator, prompts, (lm_listener){hear, &p});
    if (o->shows_timing && !work->status) print_timing(&p, ready_time);
}
