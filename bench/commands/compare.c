/* Sets result files side by side, and judges each difference against the noise. */
#include <math.h>
#include <stdlib.h>

#include "bench/analysis/grid.h"
#include "bench/analysis/tables.h"
#include "bench/commands/commands.h"

typedef enum verdict { SLOWER, NEUTRAL, FASTER } verdict;
static const char *const verdict_names[] = {"slower", "neutral", "faster"};

/* The same backend in the first file, or -1. */
static int earlier_column(const sheet *s, int c) {
    for (int other = 0; other < c && s->columns[other].file == 0; other++)
        if (same_text(s->columns[other].first, s->columns[c].first, "backend")) return other;
    return -1;
}

static bool has_successor(const sheet *s, int c) {
    for (int later = c + 1; later < s->column_count; later++)
        if (earlier_column(s, later) == c) return true;
    return false;
}

/* Whether the files follow some backend of Tern's through time. */
static bool is_history(const sheet *s) {
    for (int c = 0; c < s->column_count; c++)
        if (!s->columns[c].is_peer && earlier_column(s, c) >= 0) return true;
    return false;
}

static bool is_judged(const sheet *s, int c) {
    return earlier_column(s, c) >= 0 || (!has_successor(s, c) && rival_column(s, c) >= 0);
}

/* A gate is about Tern: against its own past if that is there, and otherwise against its rivals. */
static bool is_gated(const sheet *s, int c) {
    return !s->columns[c].is_peer && (earlier_column(s, c) >= 0 || !is_history(s));
}

static const json_t *base_result(const sheet *s, const json_t *row, int c) {
    int earlier = earlier_column(s, c);
    return earlier >= 0 ? result_in(row, earlier) : rival_result(s, row, c);
}

static const char *base_title(const sheet *s, int c) {
    return earlier_column(s, c) >= 0 ? column_title(s, earlier_column(s, c)) : rival_title(s, c);
}

/* The times that a result can't be told from: its middle half, and at least 1% each way. With too
 * few rounds for quartiles, 5% each way. */
static void find_spread(const json_t *result, double *low, double *high) {
    double median = statistic(result, "median");
    double q1 = statistic(result, "q1"), q3 = statistic(result, "q3");
    bool has_quartiles = statistic(result, "rounds") >= 3 && q1 > 0 && q3 > 0;
    *low = has_quartiles ? fmin(q1, 0.99 * median) : 0.95 * median;
    *high = has_quartiles ? fmax(q3, 1.01 * median) : 1.05 * median;
}

static verdict judge(const json_t *result, const json_t *base) {
    double low, high, base_low, base_high;
    find_spread(result, &low, &high);
    find_spread(base, &base_low, &base_high);
    return high < base_low ? FASTER : low > base_high ? SLOWER : NEUTRAL;
}

static void add_row(json_t *grid, const sheet *s, const bool *judged, const char *name,
                    const json_t *row) {
    grid_line(grid);
    grid_cell(grid, "%s", name);
    for (int c = 0; c < s->column_count; c++) {
        const json_t *result = result_in(row, c), *base = base_result(s, row, c);
        grid_cell(grid, "%s", result ? duration(statistic(result, "median")).text : "-");
        if (!judged[c]) continue;
        if (result && base)
            grid_cell(grid, "%.3fx %7s", speed_over(result, base),
                      verdict_names[judge(result, base)]);
        else
            grid_cell(grid, "%s", "");
    }
}

static json_t *comparison_grid(const sheet *s) {
    json_t *grid = grid_new(), *row;
    bool judged[MAX_COLUMNS] = {0};
    describe_columns(s, grid);
    grid_line(grid);
    grid_cell(grid, "workload");
    for (int c = 0; c < s->column_count; c++) {
        grid_cell(grid, "%s", column_title(s, c));
        judged[c] = is_judged(s, c);
        if (judged[c]) grid_cell(grid, "over %s", base_title(s, c));
    }
    const char *name;
    json_object_foreach(s->rows, name, row) { add_row(grid, s, judged, name, row); }
    return grid;
}

static void list_lacking(const sheet *s, int c, bool in_base) {
    const char *name;
    json_t *row;
    int count = 0;
    json_object_foreach(s->rows, name, row) {
        bool has = result_in(row, c), base_has = base_result(s, row, c);
        if (has == base_has || has != in_base) continue;
        if (!count++) printf("  %s lacks:\n", in_base ? base_title(s, c) : column_title(s, c));
        printf("    %s\n", name);
    }
}

static void sum_up(const sheet *s, int c) {
    int counts[FASTER + 1] = {0};
    tally speeds = {0};
    const char *name;
    json_t *row;
    json_object_foreach(s->rows, name, row) {
        const json_t *result = result_in(row, c), *base = base_result(s, row, c);
        if (!result || !base) continue;
        counts[judge(result, base)]++;
        tally_add(&speeds, speed_over(result, base));
    }
    printf("\n%s over %s: %d faster, %d slower, %d neutral", column_title(s, c), base_title(s, c),
           counts[FASTER], counts[SLOWER], counts[NEUTRAL]);
    if (speeds.count) printf("; geometric mean %.3fx", geometric_mean(speeds));
    putchar('\n');
    list_lacking(s, c, false);
    list_lacking(s, c, true);
}

/* Whether the first file has a backend that the later ones lack. */
static bool has_gone(const sheet *s, int c) {
    return s->columns[c].file == 0 && !has_successor(s, c) && is_history(s);
}

static bool row_passes(const sheet *s, const char *name, const json_t *row, int c, double least) {
    const json_t *result = result_in(row, c), *base = base_result(s, row, c);
    if (!base) return true; /* a new workload */
    if (!result) return complain("%s on %s is missing", name, column_title(s, c));
    if (*text_at(result, "method") && *text_at(base, "method") &&
        !same_text(result, base, "method"))
        return complain("%s on %s was timed by another method", name, column_title(s, c));
    double speed = speed_over(result, base);
    /* Noise excuses a loss, but is no proof of a gain that was asked for. */
    return speed >= least || (judge(result, base) != SLOWER && least <= 1) ||
           complain("%s on %s: %.3fx is below %g", name, column_title(s, c), speed, least);
}

/* --fail-below. It names every reason to fail. */
static bool passes_gate(const sheet *s, double least) {
    bool passes = true, has_compared = false;
    for (size_t i = 0; i < json_array_size(s->files); i++)
        if (*text_in(s->parts, i))
            passes = complain("%s holds only a part of its run", text_in(s->files, i));
    for (int c = 0; c < s->column_count; c++) {
        bool is_gone = !s->columns[c].is_peer && has_gone(s, c);
        if (!is_gone && !(is_judged(s, c) && is_gated(s, c))) continue;
        const char *name;
        json_t *row;
        json_object_foreach(s->rows, name, row) {
            if (!is_gone) {
                passes &= row_passes(s, name, row, c, least);
                has_compared |= result_in(row, c) && base_result(s, row, c);
            } else if (result_in(row, c)) {
                passes = complain("%s on %s is missing", name, column_title(s, c));
            }
        }
    }
    return has_compared ? passes : complain("--fail-below found no row on both sides");
}

static void add_warnings(json_t *grid, const sheet *s, int c) {
    if (earlier_column(s, c) >= 0)
        warn_of_differences(s, c, earlier_column(s, c), grid);
    else if (is_judged(s, c))
        warn_of_rivals(s, c, grid);
    if (has_gone(s, c)) grid_note(grid, "Warning: no later file has %s", column_title(s, c));
}

static bool compare(const options *o, const sheet *s) {
    json_t *grid = comparison_grid(s);
    for (int c = 0; c < s->column_count; c++) add_warnings(grid, s, c);
    bool ok =
        write_tables((tables){{.path = o->markdown}, {.path = o->csv}, stdout, o->stats}, s, grid);
    json_decref(grid);
    for (int c = 0; c < s->column_count; c++)
        if (is_judged(s, c)) sum_up(s, c);
    return (!o->fail_below || passes_gate(s, o->fail_below)) && ok;
}

int command_compare(const options *o) {
    sheet s;
    sheet_init(&s);
    bool ok = sheet_read(&s, o->words, o->word_count) && compare(o, &s) && !s.is_incomplete;
    sheet_free(&s);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
