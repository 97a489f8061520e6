#include "bench/commands/table.h"

#include "bench/analysis/grid.h"
#include "bench/workers/worker.h"

static void add_answer(json_t *grid, const json_t *answer) {
    if (!has_outcome(answer, "ok")) {
        for (int i = 0; i < 4; i++) grid_cell(grid, "%s", i ? "" : text_at(answer, "outcome"));
        return;
    }
    const json_t *entry = json_object_get(answer, "benchmark");
    grid_cell(grid, "%s", duration(statistic(entry, "median")).text);
    if (extra_figure(entry, "ceiling_share") > 0) {
        grid_cell(grid, "%.1f GB/s", extra_figure(entry, "gb_per_s"));
        grid_cell(grid, "%.1f%%", 100 * extra_figure(entry, "ceiling_share"));
    } else {
        grid_cell(grid, "%.4g TFLOP/s", extra_figure(entry, "tflop_per_s"));
        grid_cell(grid, "-");
    }
    grid_cell(grid, "%.0f", extra_figure(entry, "launches"));
}

json_t *run_grid(const json_t *greetings, json_t *rows, const sheet *results) {
    json_t *grid = grid_new(), *answers;
    size_t i;
    const json_t *greeting;
    describe_columns(results, grid);
    grid_line(grid);
    grid_cell(grid, "workload");
    json_array_foreach(greetings, i, greeting) {
        grid_cell(grid, "%s, %s size", text_at(greeting, "backend"), text_at(greeting, "size"));
        grid_cells(grid, (const char *[]){"rate", "ceiling", "launches", NULL});
    }
    const char *name;
    json_object_foreach(rows, name, answers) {
        grid_line(grid);
        grid_cell(grid, "%s", name);
        for (i = 0; i < json_array_size(answers); i++) add_answer(grid, json_array_get(answers, i));
    }
    return grid;
}

static void add_kernels(json_t *grid, const json_t *entry) {
    const json_t *kernels = json_object_get(json_object_get(entry, "extra_info"), "kernels"), *k;
    double total = 0;
    size_t i;
    json_array_foreach(kernels, i, k) total += json_number_value(json_object_get(k, "seconds"));
    grid_line(grid);
    json_array_foreach(kernels, i, k) {
        double seconds = json_number_value(json_object_get(k, "seconds"));
        grid_line(grid);
        grid_cell(grid, "%s", i ? "" : text_at(entry, "name"));
        grid_cell(grid, "%s", text_at(k, "name"));
        grid_cell(grid, "%.0f", json_number_value(json_object_get(k, "launches")));
        grid_cell(grid, "%s", duration(seconds).text);
        grid_cell(grid, "%.1f%%", 100 * seconds / total);
    }
}

json_t *kernels_grid(const json_t *entries) {
    json_t *grid = grid_new();
    grid_note(grid, "Each launch was timed alone, so these add up to more than a replay takes.");
    grid_line(grid);
    grid_cells(grid, (const char *[]){"workload", "kernel", "launches", "time", "share", NULL});
    for (size_t i = 0; i < json_array_size(entries); i++)
        add_kernels(grid, json_array_get(entries, i));
    return grid;
}
