#include <stdio.h>
#include <stdlib.h>

#include "common/interrupt.h"
#include "models/files/io.h"
#include "models/parallel/placement.h"
#include "models/tool/clock.h"
#include "models/tool/commands.h"
#include "models/tool/resuming.h"

/* Gives the signal that stopped it, or 0. */
static int run(lm_work *work, const options *o, lm_ranks *ranks) {
    bool has_outputs = !ranks->rank && o->command != PACK;
    outputs to = has_outputs ? find_outputs(work, o) : (outputs){0};
    if (!lm_all_ok(work, ranks)) return 0;
    const char *folder = o->resumes ? find_saved_run(work, o) : o->folder;
    if (has_outputs) check_outputs(work, o, folder, &to);
    inputs in = read_inputs(work, o, folder, ranks);
    if (work->status) return 0;
    int interrupt = 0;
    if (o->command == EVAL) command_eval(work, o, &in);
    if (o->command == GENERATE) command_generate(work, o, &in);
    if (o->command == CONVERSE) command_converse(work, o, &in);
    if (o->command == PACK) command_pack(work, o, &in);
    if (o->command == TRAIN) interrupt = command_train(work, o, &in, &to, ranks);
    if (work->status == TERN_ERROR_OUT_OF_MEMORY)
        lm_add_to_failure(work, o->command & (EVAL | TRAIN)
                                    ? "the need grows with --dtype, --batch and --length"
                                    : "the need follows --dtype, --quantize and --max-new-tokens");
    if ((fflush(stdout) || ferror(stdout)) && !interrupt)
        lm_fail(work, TERN_ERROR_INVALID_ARGUMENT, "cannot write to standard output");
    return interrupt;
}

int main(int argc, char **argv) {
    seconds_since_start();
    if (argc < 2) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    options o;
    command_line line = parse_options(&o, argc, argv);
    if (line.wants_help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    lm_work work = {0};
    lm_ranks ranks = lm_join_ranks(&work);
    bool has_joined = !work.status;
    if (*line.problem) LM_REFUSE(&work, "%s", line.problem);
    if (ranks.count > 1 && o.command != TRAIN)
        LM_REFUSE(&work, "only train runs as several ranks; start %s without mpirun", argv[1]);
    int failure = !lm_all_ok(&work, &ranks) && has_joined ? EXIT_USAGE : EXIT_FAILURE;
    int interrupt = 0;
    if (!work.status) {
        o.backend = lm_place_rank(&work, o.backend, ranks.local_rank);
        interrupt = run(&work, &o, &ranks);
    }
    if (!lm_all_ok(&work, &ranks) && !ranks.rank) fprintf(stderr, "tern-lm: %s\n", work.message);
    lm_leave_ranks(&ranks);
    tern_stream_destroy(work.stream);
    lm_free(&work);
    tern_device_close(work.device);
    return work.status ? failure : interrupt ? interrupted_status(interrupt) : EXIT_SUCCESS;
}
