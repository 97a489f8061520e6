/* One web page of result files. It has no script, and loads nothing. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/analysis/grid.h"
#include "bench/analysis/plots.h"
#include "bench/commands/commands.h"
#include "common/paths.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\"><title>Tern benchmarks</title>\n"
    "<style>\n"
    "body{font:15px/1.4 sans-serif;max-width:1100px;margin:2em auto;padding:0 1em;"
    "color:#111;background:#fff}\n"
    "p{margin:.3em "
    "0}h2{margin-top:1.8em}h2,p{overflow-wrap:anywhere}.wide{overflow-x:auto;margin:1em 0}\n"
    "table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:3px 10px;text-align:right;border-bottom:1px solid #ddd}td{white-space:nowrap}\n"
    "tr>:first-child{text-align:left}tr:hover{background:#f3f3f3}\n"
    "figure{display:inline-block;max-width:100%;margin:.5em 1em .5em 0;vertical-align:top}\n"
    "svg{display:block;max-width:100%;height:auto}figure a{font-size:12px}\n"
    "</style>\n<h1>Tern benchmarks</h1>\n";

typedef struct page {
    const sheet *sheet;
    FILE *html;
    json_t *plots; /* a file's name to its text */
    FILE *plot;    /* the one that is being drawn, into these: */
    char *plot_text;
    size_t plot_size;
} page;

static FILE *open_text(char **text, size_t *size) {
    FILE *stream = open_memstream(text, size);
    if (!stream) complain("out of memory"), exit(EXIT_FAILURE);
    return stream;
}

static FILE *begin_plot(page *p) { return p->plot = open_text(&p->plot_text, &p->plot_size); }

/* A name of its own that is safe in any folder, whatever a result file calls a suite. */
static void name_plot(const page *p, const char *kind, const char *subject, char name[NAME_MAX]) {
    int length = snprintf(name, NAME_MAX, "%s%s%.60s", kind, *subject ? "-" : "", subject);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '-') *c = '_';
    snprintf(name + length, (size_t)(NAME_MAX - length), ".svg");
    if (json_object_get(p->plots, name))
        snprintf(name + length, (size_t)(NAME_MAX - length), ".%zu.svg",
                 json_object_size(p->plots));
}

static void end_plot(page *p, const char *kind, const char *subject) {
    fclose(p->plot);
    if (p->plot_size) {
        char name[NAME_MAX];
        name_plot(p, kind, subject, name);
        json_object_set_new(p->plots, name, json_string(p->plot_text));
        fprintf(p->html, "<figure>%s<a download=\"%s\" href=\"data:image/svg+xml,", p->plot_text,
                name);
        for (const unsigned char *c = (unsigned char *)p->plot_text; *c; c++)
            fprintf(p->html, isalnum(*c) || strchr("=/.-,:()", *c) ? "%c" : "%%%02X", *c);
        fputs("\">Save as SVG</a></figure>\n", p->html);
    }
    free(p->plot_text);
}

static void add_heading(page *p, const char *text) {
    fputs("<h2>", p->html);
    print_escaped(p->html, text);
    fputs("</h2>\n", p->html);
}

/* Takes the grid. */
static void add_grid(page *p, json_t *grid) {
    grid_print_html(p->html, grid);
    json_decref(grid);
}

/* A suite's name to an array of its rows. */
static json_t *rows_by_suite(const sheet *s) {
    json_t *by_suite = json_object(), *row;
    const char *name;
    json_object_foreach(s->rows, name, row) {
        const char *home = text_at(first_result(row, NULL), "suite");
        if (!json_object_get(by_suite, home)) json_object_set_new(by_suite, home, json_array());
        json_array_append(json_object_get(by_suite, home), row);
    }
    return by_suite;
}

static void sum_up(json_t *grid, const sheet *s, const char *suite_name, const json_t *rows,
                   int c) {
    tally speeds = {0}, shares = {0};
    size_t i, count = 0;
    const json_t *row;
    json_array_foreach(rows, i, row) {
        count += result_in(row, c) != NULL;
        tally_add(&speeds, speed_over(result_in(row, c), rival_result(s, row, c)));
        tally_add(&shares, extra_figure(result_in(row, c), "ceiling_share"));
    }
    if (!count) return;
    grid_line(grid);
    grid_cell(grid, "%s", suite_name);
    grid_cell(grid, "%s", column_title(s, c));
    grid_cell(grid, "%zu of %zu", count, json_array_size(rows));
    shares.count ? grid_cell(grid, "%.1f%%", 100 * geometric_mean(shares)) : grid_cell(grid, "-");
    if (!speeds.count) return;
    grid_cell(grid, "%s, in %d", rival_title(s, c), speeds.count);
    grid_cell(grid, "%.3fx", geometric_mean(speeds));
    grid_cell(grid, "%.3fx", speeds.least);
    grid_cell(grid, "%.3fx", speeds.most);
}

static json_t *summary_grid(const sheet *s, json_t *by_suite) {
    static const char *const headings[] = {
        "suite", "backend", "workloads", "of the copy ceiling", "speed over", "geometric mean",
        "worst", "best",    NULL};
    json_t *grid = grid_new(), *rows;
    describe_columns(s, grid);
    for (int c = 0; c < s->column_count; c++) warn_of_rivals(s, c, grid);
    grid_line(grid);
    grid_cells(grid, headings);
    const char *name;
    json_object_foreach(by_suite, name, rows) {
        for (int c = 0; c < s->column_count; c++)
            if (!s->columns[c].is_peer) sum_up(grid, s, name, rows, c);
    }
    return grid;
}

/* The median, and how near it is to the chip's limit. */
static void add_result(json_t *grid, const json_t *result) {
    short_text time = duration(statistic(result, "median"));
    if (!result)
        grid_cell(grid, "-");
    else if (extra_figure(result, "ceiling_share") > 0)
        grid_cell(grid, "%s (%.0f%%)", time.text, 100 * extra_figure(result, "ceiling_share"));
    else if (extra_figure(result, "tflop_per_s") > 0)
        grid_cell(grid, "%s (%.3g TFLOP/s)", time.text, extra_figure(result, "tflop_per_s"));
    else
        grid_cell(grid, "%s", time.text);
}

static json_t *suite_grid(const sheet *s, const json_t *rows) {
    bool shown[MAX_COLUMNS] = {0};
    size_t i;
    const json_t *row;
    json_t *grid = grid_new();
    grid_line(grid);
    grid_cell(grid, "workload");
    for (int c = 0; c < s->column_count; c++) {
        json_array_foreach(rows, i, row) { shown[c] |= result_in(row, c) != NULL; }
        if (shown[c]) grid_cell(grid, "%s", column_title(s, c));
    }
    json_array_foreach(rows, i, row) {
        grid_line(grid);
        grid_cell(grid, "%s", text_at(first_result(row, NULL), "name"));
        for (int c = 0; c < s->column_count; c++)
            if (shown[c]) add_result(grid, result_in(row, c));
    }
    return grid;
}

static void compose(page *p) {
    const sheet *s = p->sheet;
    json_t *by_suite = rows_by_suite(s), *rows;
    fputs(head, p->html);
    fputs("<p>Times are medians. A percentage is the speed as a share of a plain copy of as many "
          "bytes. Bands span 20% to 80% of the rounds.</p>\n",
          p->html);
    add_heading(p, "Summary");
    add_grid(p, summary_grid(s, by_suite));
    for (int c = 0; c < s->column_count; c++) {
        plot_roofline(begin_plot(p), s, c);
        end_plot(p, "roofline", "");
    }
    const char *name;
    json_object_foreach(by_suite, name, rows) {
        add_heading(p, name);
        plot_bars(begin_plot(p), s, name, rows);
        end_plot(p, "bars", name);
        for (const char *const *parameter = swept_parameters; *parameter; parameter++) {
            plot_sweep(begin_plot(p), s, *parameter, rows);
            end_plot(p, "sweep", *parameter);
        }
        add_grid(p, suite_grid(s, rows));
    }
    fputs("</html>\n", p->html);
    json_decref(by_suite);
}

static void print_string(FILE *out, const json_t *text) { fputs(json_string_value(text), out); }

static bool write_plots(const char *folder, json_t *plots) {
    if (mkdir(folder, 0777) && errno != EEXIST)
        return complain("cannot make %s: %s", folder, strerror(errno));
    const char *name;
    json_t *text;
    json_object_foreach(plots, name, text) {
        char path[PATH_MAX + NAME_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, name);
        if (!write_file((output){.path = path}, print_string, text)) return false;
    }
    return true;
}

static bool write_report(const options *o, const sheet *s) {
    char *text = NULL;
    size_t size = 0;
    page p = {.sheet = s, .html = open_text(&text, &size), .plots = json_object()};
    compose(&p);
    fclose(p.html);
    json_t *html = json_string_nocheck(text);
    free(text);
    bool written = write_file((output){.path = o->page}, print_string, html);
    if (written && !is_stream(o->page)) fprintf(stderr, "wrote %s\n", o->page);
    if (o->plots) written &= write_plots(o->plots, p.plots);
    json_decref(html);
    json_decref(p.plots);
    return written;
}

int command_report(const options *o) {
    sheet s;
    sheet_init(&s);
    bool ok = sheet_read(&s, o->words, o->word_count);
    sheet_join_columns(&s);
    ok = ok && write_report(o, &s) && !s.is_incomplete;
    sheet_free(&s);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
