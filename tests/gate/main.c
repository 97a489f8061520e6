/* The compile gate: builds the library's kernels for a chip that needn't be present. */
#include "api/runtime/choice.h"
#include "tests/chips.h"
#include "tests/gate/cover.h"
#include "tests/gate/drive.h"
#include "tests/gate/floors.h"
#include "tests/gate/inspect.h"

#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77, CACHE_BYTES = 2 << 20 };

static const chip chips[] = {
    {&a100, &nvidia, "", false},    {&rtx_3090, &nvidia, "", false}, {&h100, &nvidia, "", false},
    {&rtx_5090, &nvidia, "", true}, {&mi210, &amd, "", false},       {&mi300x, &amd, "", false},
    {&rx_7900, &amd, "", false},    {&rx_9070, &amd, "", false},     {0}};

typedef struct {
    const chip *chip;
    const char *dump, *kernels;
    gate_cache cache;
    bool is_tuned_only;
    coverage wanted;
} request;

static bool parse(int argc, char **argv, request *asked) {
    static const struct option flags[] = {
        {"dump", required_argument, NULL, 'd'},    {"cache", required_argument, NULL, 'c'},
        {"tuned", no_argument, NULL, 't'},         {"brief", no_argument, NULL, 'b'},
        {"kernels", required_argument, NULL, 'k'}, {0}};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        if (flag == '?') return false;
        if (flag == 'b') asked->wanted = EACH_VALUE;
        if (flag == 'c') asked->cache.disk = (tern_disk_cache){optarg, CACHE_BYTES, NULL};
        if (flag == 'd') asked->dump = optarg;
        if (flag == 'k') asked->kernels = optarg;
        if (flag == 't') asked->is_tuned_only = true;
    }
    for (const chip *c = chips; c->described && optind == argc - 1; c++)
        if (!strcmp(c->described->arch, argv[optind])) asked->chip = c;
    return asked->chip != NULL;
}

static bool record(const request *asked, recording *r) {
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.cache_limit = "0";
    options.target = asked->chip->target;
    tern_device *device = NULL;
    bool ok = tern_device_open_on(recorder_for(asked->chip, r), 0, &options, &device) == TERN_OK;
    if (!ok) puts(tern_last_error());
    ok = ok && drive_workloads(device, r) &&
         (asked->chip->vendor != &amd || drive_probe(device, r)) &&
         (asked->is_tuned_only || drive_cases(device));
    tern_device_close(device);
    return ok;
}

static bool inspect_chosen(const request *asked, const variant *variants) {
    int seen = 0, tuned = 0, compiled = 0, failed = 0;
    if (asked->dump) mkdir(asked->dump, 0777);
    for (const variant *v = variants; v; v = v->next, seen++) {
        if (!(asked->is_tuned_only ? v->is_tuned : v->is_chosen)) continue;
        if (asked->kernels && fnmatch(asked->kernels, v->entry, 0)) continue;
        tuned += v->is_tuned;
        failed += !inspect(asked->chip, v, compiled++, asked->dump, &asked->cache);
    }
    printf("%s: %d variants seen, %d compiled, %d of them tuned; %d failed\n",
           asked->chip->described->arch, seen, compiled, tuned, failed);
    return tuned && !failed;
}

int main(int argc, char **argv) {
    request asked = {0};
    if (!parse(argc, argv, &asked)) {
        fputs("usage: tern-gate [--tuned | --brief] [--kernels GLOB] [--dump FOLDER] "
              "[--cache FOLDER] CHIP\nchips:",
              stderr);
        for (const chip *c = chips; c->described; c++) fprintf(stderr, " %s", c->described->arch);
        fputc('\n', stderr);
        return EXIT_USAGE;
    }
    compiler_state compiler = probe_compiler(asked.chip, &asked.cache.compiler);
    if (compiler != COMPILER_WORKS)
        return compiler == COMPILER_MISSING ? EXIT_SKIPPED : EXIT_FAILURE;

    recording r = {0};
    bool ok = record(&asked, &r);
    choose_cover(r.variants, asked.wanted);
    ok = ok && inspect_chosen(&asked, r.variants) && are_floors_in_use(asked.chip, r.variants);
    recording_free(&r);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
