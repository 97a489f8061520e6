#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "models/files/io.h"
#include "models/parallel/placement.h"
#include "models/tool/commands.h"
#include "models/tool/outputs.h"

enum { EXIT_USAGE = 2 };

static void run(lm_work *work, const options *o, lm_ranks *ranks) {
    if (!ranks->rank) check_outputs(work, o);
    inputs in = read_inputs(work, o, ranks);
    if (work->status) return;
    switch (o->command) {
    case EVAL: command_eval(work, o, &in); break;
    case GENERATE: command_generate(work, o, &in); break;
    case TRAIN: command_train(work, o, &in, ranks); break;
    }
    if (work->status == TERN_ERROR_OUT_OF_MEMORY)
        lm_add_to_failure(work,
                          lm_format(work, "the need grows with --dtype, --batch and %s",
                                    o->command == GENERATE ? "--max-new-tokens" : "--length"));
    if (fflush(stdout) || ferror(stdout))
        lm_fail(work, TERN_ERROR_INVALID_ARGUMENT, "cannot write to standard output");
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h")) {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
    if (argc < 2) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    lm_work work = {0};
    lm_ranks ranks = lm_join_ranks(&work);
    bool has_joined = !work.status;
    options o = parse_options(&work, argc, argv);
    if (ranks.count > 1 && o.command != TRAIN)
        LM_REFUSE(&work, "only train runs as several ranks; start %s without mpirun", argv[1]);
    int failure = !lm_all_ok(&work, &ranks) && has_joined ? EXIT_USAGE : EXIT_FAILURE;
    if (!work.status) {
        o.backend = lm_place_rank(&work, o.backend, ranks.local_rank);
        run(&work, &o, &ranks);
    }
    if (!lm_all_ok(&work, &ranks) && !ranks.rank) fprintf(stderr, "tern-lm: %s\n", work.message);
    lm_leave_ranks(&ranks);
    tern_stream_destroy(work.stream);
    lm_free(&work);
    tern_device_close(work.device);
    return work.status ? failure : EXIT_SUCCESS;
}
