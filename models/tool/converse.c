/* For a program that keeps a model loaded, as tern-chat does. docs/models.md has the protocol. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "models/files/io.h"
#include "models/files/tokens.h"
#include "models/tool/commands.h"
#include "models/tool/starting.h"

/* Of a usual first prompt, whose kernels compile while the weights load. */
enum { USUAL_PROMPT = 48 };

static volatile sig_atomic_t is_interrupted;

static void note_interrupt(int number) { is_interrupted = number; }

static bool hear(void *context, int64_t prompt, lm_sequence answer, bool has_ended) {
    (void)context, (void)prompt;
    has_ended |= is_interrupted != 0;
    printf("%" PRId32 "%c", answer.ids[answer.length - 1], has_ended ? '\n' : ' ');
    return !fflush(stdout) && !has_ended;
}

static void answer(lm_work *work, lm_generator *generator, lm_decoding *how, lm_sequences prompts,
                   int64_t positions, int64_t most_new) {
    int64_t length = prompts.list->length;
    if (prompts.count > 1) LM_REFUSE(work, "a line of standard input has several sequences");
    if (length >= positions)
        LM_REFUSE(work, "a prompt of %" PRId64 " tokens leaves none of the %" PRId64 " positions",
                  length, positions);
    how->max_new_tokens = lm_min(most_new, positions - length);
    /* Each time, since an OpenCL compiler puts in a handler of its own. */
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = SA_RESTART},
              NULL);
    is_interrupted = 0;
    lm_generate(work, generator, prompts, (lm_listener){hear, NULL});
}

void command_converse(lm_work *work, const options *o, const inputs *in) {
    lm_decoding how = read_decoding(work, o, in);
    stored_model stored = open_model(work, o, in);
    int64_t room = find_cache_room(work, o, &stored, 1, 1);
    if (work->status) return;
    int64_t positions = lm_min(room, in->info.max_positions);
    int64_t most_new = how.max_new_tokens = how.max_new_tokens ? how.max_new_tokens : positions;
    printf("positions %" PRId64 " of %" PRId64 "\n", positions, in->info.max_positions);
    fflush(stdout);
    if (o->is_dry_run) return;

    lm_sequence usual = {(int32_t[USUAL_PROMPT]){0}, USUAL_PROMPT};
    lm_generator *generator = start_generator(
        work, &stored, (lm_generator_options){&how, 1, room, true}, (lm_sequences){&usual, 1});
    if (work->status) return;
    puts("ready");
    fflush(stdout);

    char *line = NULL;
    for (size_t size = 0; !work->status && !ferror(stdout) && getline(&line, &size, stdin) >= 0;) {
        if (!line[strspn(line, " \t\r\n")]) continue;
        lm_sequences prompts = lm_parse_tokens(work, "standard input", line, in->config.vocabulary);
        if (!work->status) answer(work, generator, &how, prompts, positions, most_new);
    }
    free(line);
}
