#include "bench/table.h"

#include "bench/analysis/grid.h"
#include "bench/worker.h"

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
