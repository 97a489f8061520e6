#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/cli/output.h"
#include "bench/cli/selection.h"
#include "bench/commands/commands.h"
#include "bench/workers/serve.h"
#include "bench/workloads/names.h"

static const char usage[] =
    "usage: tern-bench devices\n"
    "       tern-bench check   [--backend LIST|all] [--size full|small] [--filter REGEX]\n"
    "                          [--cases N] [--json FILE]\n"
    "       tern-bench list    [CHOICE]\n"
    "       tern-bench run     [CHOICE] [--backend LIST|all] [METHOD] [TABLES] [--json FILE]\n"
    "                          [--kernels]\n"
    "       tern-bench compare FILE... [TABLES] [--fail-below RATIO]\n"
    "       tern-bench report  FILE... [-o report.html] [--plots FOLDER]\n"
    "       tern-bench tune    [CHOICE] [--backend ENTRY] [METHOD] [--candidates N] [--save]\n"
    "       tern-bench serve   [--backend ENTRY] [METHOD]\n"
    "\n"
    "  devices    each backend's devices, or why it has none\n"
    "  check      hold N random cases of each op (default 16) and every workload to the\n"
    "             reference, time a few, and print a report to send to the maintainers\n"
    "  list       the workloads, after their suites\n"
    "  run        check and time workloads, with the backends side by side\n"
    "  compare    set result files side by side, and say what is faster or slower\n"
    "  report     make one web page of result files\n"
    "  tune       time each workload's N best schedules (default 16), fastest first\n"
    "  serve      answer each workload's name on standard input with a line of JSON\n"
    "\n"
    "CHOICE\n"
    "  WORKLOAD...         names from the list, or any product, such as gemm_512x768x3072_nt\n"
    "  --suite NAME, --filter REGEX\n"
    "  --set NAME=VALUES   run each with these values of a parameter, as seq=1024,2048\n"
    "METHOD\n"
    "  --size full|small   the default is full on a GPU and small on a CPU\n"
    "  --warm-cache        leave in the cache what the last replay put there\n"
    "  --wall-clock        time on the host, with the launch and the wait\n"
    "TABLES\n"
    "  --stats             print each result's statistics instead\n"
    "  --markdown FILE     also write the printed table\n"
    "  --csv FILE          also write each result's statistics, in seconds\n"
    "\n"
    "  --backend           entries such as cuda, opencl:1 or cuda/sm80, between commas;\n"
    "                      the default is TERN_BACKEND if it is set, else all\n"
    "  --json FILE         also write the results, in pytest-benchmark's format\n"
    "  --save              have the library take each winner from now on, on this chip\n"
    "  --kernels           also break each workload's time down by kernel\n"
    "  --fail-below RATIO  exit with 1 if a row is missing, or slower than this beyond the noise\n"
    "  --plots FOLDER      also write each plot as an SVG file\n";

static int command_list(const options *o) {
    for (size_t i = 0; i < json_array_size(o->workloads); i++) {
        named_workload found;
        workload_find(text_in(o->workloads, i), &found);
        printf("%-12s %s\n", found.home->name, found.name);
    }
    return EXIT_SUCCESS;
}

static int command_serve(const options *o) {
    /* Answers get standard output to themselves, whatever a driver prints. */
    FILE *answers = fdopen(dup(STDOUT_FILENO), "w");
    if (!answers) return EXIT_FAILURE;
    dup2(STDERR_FILENO, STDOUT_FILENO);
    int status = serve(o->backends[0], o->method, stdin, answers);
    fclose(answers);
    return status;
}

static const struct command {
    const char *name;
    int taken;
    int (*run)(const options *o);
} commands[] = {
    {"devices", 0, command_devices},
    {"check", TAKES_BACKEND | TAKES_CASES, command_check},
    {"list", TAKES_SELECTION, command_list},
    {"run", TAKES_SELECTION | TAKES_BACKEND | TAKES_TIMING | TAKES_JSON | TAKES_TABLES,
     command_run},
    {"compare", TAKES_FILES | TAKES_TABLES | TAKES_THRESHOLD, command_compare},
    {"report", TAKES_FILES | TAKES_PAGE, command_report},
    {"tune", TAKES_SELECTION | TAKES_BACKEND | TAKES_TIMING | TAKES_ONE_BACKEND | TAKES_CANDIDATES,
     command_tune},
    {"serve", TAKES_BACKEND | TAKES_TIMING | TAKES_ONE_BACKEND, command_serve},
    {NULL, 0, NULL},
};

static int run_command(const struct command *c, options *o) {
    if (!check_outputs(o, c->taken & TAKES_FILES ? o->word_count : 0) ||
        (c->taken & TAKES_SELECTION && !select_workloads(o)))
        return EXIT_USAGE;
    int status = c->run(o);
    if (status) return status;
    bool has_printed =
        (!fflush(stdout) && !ferror(stdout)) || complain("cannot write to standard output");
    return has_printed && !o->has_unknown_name ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    const struct command *c = commands;
    while (c->name && (argc < 2 || strcmp(c->name, argv[1]) != 0)) c++;
    options o;
    command_line line = options_parse(&o, c->taken, argc, argv);
    int status = EXIT_USAGE;
    if (line.wants_help) {
        fputs(usage, stdout);
        status = EXIT_SUCCESS;
    } else if (!c->name) {
        if (argc > 1) complain("there is no command '%s'", argv[1]);
        fputs(usage, stderr);
    } else if (*line.problem) {
        complain("%s", line.problem);
    } else {
        status = run_command(c, &o);
    }
    options_free(&o);
    return status;
}
