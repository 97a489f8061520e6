#include "bench/analysis/tables.h"

#include <string.h>

#include "bench/analysis/grid.h"

static const char *const times[] = {"min", "max", "mean", "stddev", "median", "iqr", NULL};

/* statistic() gives 0 for what is missing too. */
static bool is_known(const json_t *result, const char *key) {
    const json_t *value = json_object_get(json_object_get(result, "stats"), key);
    return json_is_number(value) && json_number_value(value) == statistic(result, key);
}

static void add_statistics(json_t *grid, const json_t *result, const char *const *keys) {
    for (; *keys; keys++)
        is_known(result, *keys) ? grid_cell(grid, "%.9g", statistic(result, *keys))
                                : grid_cell(grid, "%s", "");
}

/* As pytest-benchmark shows it: the best is the least time, and the most operations a second. */
static void add_with_ratio(json_t *grid, const json_t *row, int c, const char *key) {
    tally all = {0};
    for (int other = 0; other < (int)json_array_size(row); other++)
        tally_add(&all, statistic(result_in(row, other), key));
    double value = statistic(result_in(row, c), key);
    if (value <= 0)
        grid_cell(grid, is_known(result_in(row, c), key) ? "0" : "-");
    else if (!strcmp(key, "ops"))
        grid_cell(grid, "%.1f (%.2f)", value, value / all.most);
    else
        grid_cell(grid, "%s (%.2f)", duration(value).text, value / all.least);
}

static json_t *statistics_grid(const sheet *s) {
    json_t *grid = grid_new(), *row;
    describe_columns(s, grid);
    grid_note(grid, "In brackets: the ratio to the workload's best. Outliers: beyond one standard "
                    "deviation; beyond 1.5 IQR.");
    grid_line(grid);
    grid_cells(grid, (const char *[]){"workload", "backend", NULL});
    grid_cells(grid, times);
    grid_cells(grid, (const char *[]){"outliers", "ops", "rounds", NULL});
    const char *name;
    json_object_foreach(s->rows, name, row) {
        grid_line(grid);
        for (int c = 0; c < s->column_count; c++) {
            const json_t *result = result_in(row, c);
            if (!result) continue;
            grid_line(grid);
            grid_cell(grid, "%s", name);
            grid_cell(grid, "%s", column_title(s, c));
            for (const char *const *key = times; *key; key++) add_with_ratio(grid, row, c, *key);
            if (is_known(result, "stddev_outliers") && is_known(result, "iqr_outliers"))
                grid_cell(grid, "%.0f;%.0f", statistic(result, "stddev_outliers"),
                          statistic(result, "iqr_outliers"));
            else
                grid_cell(grid, "-");
            add_with_ratio(grid, row, c, "ops");
            add_statistics(grid, result, (const char *[]){"rounds", NULL});
        }
    }
    return grid;
}

static json_t *records_grid(const sheet *s) {
    static const char *const texts[] = {"name",     "suite",  "backend", "device", "driver",
                                        "compiler", "target", "commit",  "method", NULL};
    static const char *const counts[] = {"stddev_outliers", "iqr_outliers", "ops", "rounds", NULL};
    static const char *const extras[] = {"gb_per_s", "ceiling_share", "tflop_per_s", NULL};
    json_t *grid = grid_new(), *row;
    grid_line(grid);
    grid_cells(grid, texts), grid_cells(grid, times);
    grid_cells(grid, counts), grid_cells(grid, extras);
    grid_cells(grid, (const char *[]){"file", "partial", NULL});
    const char *name, *const *key;
    json_object_foreach(s->rows, name, row) {
        for (int c = 0; c < s->column_count; c++) {
            const json_t *result = result_in(row, c);
            if (!result) continue;
            grid_line(grid);
            for (key = texts; *key; key++) grid_cell(grid, "%s", text_at(result, *key));
            add_statistics(grid, result, times), add_statistics(grid, result, counts);
            for (key = extras; *key; key++)
                extra_figure(result, *key) > 0 ? grid_cell(grid, "%.9g", extra_figure(result, *key))
                                               : grid_cell(grid, "%s", "");
            grid_cell(grid, "%s", text_in(s->files, (size_t)s->columns[c].file));
            grid_cell(grid, "%s", text_in(s->parts, (size_t)s->columns[c].file));
        }
    }
    return grid;
}

bool write_tables(tables to, const sheet *s, const json_t *usual) {
    json_t *statistics = to.has_statistics ? statistics_grid(s) : NULL;
    json_t *records = to.csv.path ? records_grid(s) : NULL;
    const json_t *shown = statistics ? statistics : usual;
    if (to.screen) grid_print_text(to.screen, shown);
    bool written = write_file(to.markdown, grid_print_markdown, shown);
    written &= write_file(to.csv, grid_print_csv, records);
    json_decref(statistics);
    json_decref(records);
    return written;
}
