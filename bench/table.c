#include "bench/table.h"

#include <string.h>

#include "bench/results.h"
#include "bench/worker.h"

#define CELL_FORMAT " | %10s %13s %7s %8s"
enum { CELL_WIDTH = 10 + 1 + 13 + 1 + 7 + 1 + 8 };

static void print_cell(const json_t *answer) {
    if (!has_outcome(answer, "ok")) {
        printf(CELL_FORMAT, text_at(answer, "outcome"), "", "", "");
        return;
    }
    const json_t *benchmark = json_object_get(answer, "benchmark");
    const json_t *extra = json_object_get(benchmark, "extra_info");
    double us = 1e6 * number_at(json_object_get(benchmark, "stats"), "median");
    char median[32], rate[32] = "-", share[32] = "-", launches[32];
    if (us < 1e4)
        snprintf(median, sizeof median, "%.1f us", us);
    else
        snprintf(median, sizeof median, "%.2f ms", us / 1e3);
    if (number_at(extra, "bytes") > 0) {
        snprintf(rate, sizeof rate, "%.1f GB/s", number_at(extra, "gb_per_s"));
        snprintf(share, sizeof share, "%.1f%%", 100 * number_at(extra, "ceiling_share"));
    }
    if (number_at(extra, "flops") > 0)
        snprintf(rate, sizeof rate, "%.4g TFLOP/s", number_at(extra, "tflop_per_s"));
    snprintf(launches, sizeof launches, "%.0f", number_at(extra, "launches"));
    printf(CELL_FORMAT, median, rate, share, launches);
}

static void print_header(const json_t *greetings, int name_width) {
    size_t column;
    const json_t *greeting;
    printf("\n%*s", name_width, "");
    json_array_foreach(greetings, column, greeting) {
        char title[128];
        snprintf(title, sizeof title, "%s (%s, %s size)", text_at(greeting, "backend"),
                 text_at(greeting, "target"), text_at(greeting, "size"));
        printf(" | %-*s", column + 1 < json_array_size(greetings) ? CELL_WIDTH : 0, title);
    }
    printf("\n%-*s", name_width, "workload");
    for (column = 0; column < json_array_size(greetings); column++)
        printf(CELL_FORMAT, "median", "rate", "ceiling", "launches");
    putchar('\n');
}

void table_print(const json_t *greetings, json_t *rows) {
    const char *name;
    json_t *answers;
    int name_width = (int)strlen("workload");
    json_object_foreach(rows, name, answers) {
        if ((int)strlen(name) > name_width) name_width = (int)strlen(name);
    }
    print_header(greetings, name_width);
    json_object_foreach(rows, name, answers) {
        printf("%-*s", name_width, name);
        for (size_t i = 0; i < json_array_size(answers); i++)
            print_cell(json_array_get(answers, i));
        putchar('\n');
    }
}
