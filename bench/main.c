#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/commands.h"
#include "bench/serve.h"

static const char usage[] =
    "usage: tern-bench devices\n"
    "       tern-bench list  [--suite NAME] [--filter REGEX]\n"
    "       tern-bench run   [--suite NAME] [--filter REGEX] [--backend LIST|all]\n"
    "                        [--size full|small] [--json FILE] [WORKLOAD...]\n"
    "       tern-bench tune  [--suite NAME] [--filter REGEX] [--backend ENTRY]\n"
    "                        [--size full|small] [--candidates N] [WORKLOAD...]\n"
    "       tern-bench serve [--backend ENTRY] [--size full|small]\n"
    "\n"
    "  devices    each backend's devices, or why it has none\n"
    "  list       the workloads, after their suites\n"
    "  run        check and time workloads, with the backends side by side\n"
    "  tune       time each workload's N best schedules (default 16), fastest first\n"
    "  serve      answer each workload's name on standard input with a line of JSON\n"
    "\n"
    "  WORKLOAD   a name from the list, or any product, such as gemm_512x768x3072_nt\n"
    "  --backend  entries such as cuda, opencl:1 or cuda/sm80, between commas;\n"
    "             the default is TERN_BACKEND if it is set, else all\n"
    "  --size     the default is full on a GPU and small on a CPU\n"
    "  --json     also write the results, in pytest-benchmark's format\n";

static int command_list(const options *o) {
    workload_cursor cursor = {0};
    for (const workload *w; (w = options_next_workload(o, &cursor));)
        printf("%-12s %s\n", cursor.home->name, w->name);
    return EXIT_SUCCESS;
}

static int command_serve(const options *o) {
    /* Answers get standard output to themselves, whatever a driver prints. */
    FILE *answers = fdopen(dup(STDOUT_FILENO), "w");
    if (!answers) return EXIT_FAILURE;
    dup2(STDERR_FILENO, STDOUT_FILENO);
    int status = serve(o->backends[0], o->size, stdin, answers);
    fclose(answers);
    return status;
}

static const struct command {
    const char *name;
    int taken;
    int (*run)(const options *o);
} commands[] = {
    {"devices", 0, command_devices},
    {"list", TAKES_SELECTION, command_list},
    {"run", TAKES_SELECTION | TAKES_BACKEND | TAKES_JSON, command_run},
    {"tune", TAKES_SELECTION | TAKES_BACKEND | TAKES_ONE_BACKEND | TAKES_CANDIDATES, command_tune},
    {"serve", TAKES_BACKEND | TAKES_ONE_BACKEND, command_serve},
    {NULL, 0, NULL},
};

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h")) {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
    for (const struct command *c = commands; argc > 1 && c->name; c++)
        if (!strcmp(c->name, argv[1])) {
            options o;
            int status = options_parse(&o, c->taken, argc - 1, argv + 1) ? c->run(&o) : EXIT_USAGE;
            options_free(&o);
            return status;
        }
    if (argc > 1) fprintf(stderr, "tern-bench: there is no command '%s'\n", argv[1]);
    fputs(usage, stderr);
    return EXIT_USAGE;
}
