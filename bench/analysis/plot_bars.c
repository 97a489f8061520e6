/* A bar for each workload and backend: its speed over its rival, or its time if none has one. */
#include <math.h>
#include <string.h>

#include "bench/analysis/grid.h"
#include "bench/analysis/plots.h"
#include "bench/analysis/svg.h"

enum { BAR = 14, GAP = 6, TOP = 36, BARS_WIDTH = 440, LABEL_WIDTH = 130, LONGEST_NAME = 70 };

typedef struct bars {
    const sheet *sheet;
    bool are_speeds;
    bool shown[MAX_COLUMNS];
    int count; /* for each row */
    double most;
} bars;

static double length_of(const bars *b, const json_t *row, int c) {
    const json_t *result = result_in(row, c);
    return b->are_speeds ? speed_over(result, rival_result(b->sheet, row, c))
                         : 1e6 * statistic(result, "median");
}

static bars survey(const sheet *s, const json_t *rows, bool are_speeds) {
    bars b = {.sheet = s, .are_speeds = are_speeds, .most = are_speeds};
    for (int c = 0; c < s->column_count; c++) {
        for (size_t i = 0; i < json_array_size(rows); i++) {
            double length = length_of(&b, json_array_get(rows, i), c);
            b.shown[c] |= length > 0;
            b.most = fmax(b.most, length);
        }
        b.count += b.shown[c];
    }
    return b;
}

/* What the speeds are over, if that is the same for all. */
static const char *common_rival(const bars *b) {
    const char *title = "";
    for (int c = 0; c < b->sheet->column_count; c++) {
        if (!b->shown[c]) continue;
        if (*title && strcmp(title, rival_title(b->sheet, c)) != 0) return "the summary's rivals";
        title = rival_title(b->sheet, c);
    }
    return title;
}

static void draw_row(FILE *out, const bars *b, const json_t *row, axis x, double top) {
    svg_text(out, x.from - 6, top + b->count * BAR / 2.0, "end",
             text_at(first_result(row, NULL), "name"));
    for (int c = 0, place = 0; c < b->sheet->column_count; place += b->shown[c++]) {
        double length = length_of(b, row, c), y = top + BAR * place;
        if (length <= 0) continue;
        fprintf(
            out,
            "<rect class=\"bar\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>",
            x.from, y, pixel(x, length) - x.from, BAR - 1, column_colour(c));
        char label[96];
        short_text time = duration(statistic(result_in(row, c), "median"));
        snprintf(label, sizeof label, "%.2fx, %s", length, time.text);
        /* Clear of the line at 1x. */
        svg_text(out, pixel(x, b->are_speeds ? fmax(length, 1) : length) + 4, y + BAR / 2.0,
                 "start", b->are_speeds ? label : time.text);
    }
}

void plot_bars(FILE *out, const sheet *s, const char *suite_name, const json_t *rows) {
    bars b = survey(s, rows, true);
    if (!b.count) b = survey(s, rows, false);
    size_t i;
    const json_t *row;
    double longest = 0, step = b.count * BAR + GAP;
    json_array_foreach(rows, i, row) {
        longest = fmax(longest, (double)strlen(text_at(first_result(row, NULL), "name")));
    }
    double left = 16 + 7.5 * fmin(longest, LONGEST_NAME);
    axis x = linear_axis(b.most, left, left + BARS_WIDTH);
    axis y = {.from = TOP + step * (double)json_array_size(rows), .to = TOP - GAP};

    svg_begin(out, x.to + LABEL_WIDTH + LEGEND_WIDTH,
              fmax(y.from + 44, TOP + b.count * LEGEND_STEP), suite_name);
    json_t *caption = b.are_speeds
                          ? json_sprintf("speed over %s; longer is faster", common_rival(&b))
                          : json_string("median time, us; shorter is faster");
    svg_x_ticks(out, x, y, json_string_value(caption));
    json_decref(caption);
    json_array_foreach(rows, i, row) { draw_row(out, &b, row, x, TOP + step * (double)i); }
    if (b.are_speeds) svg_line(out, pixel(x, 1), y.from, pixel(x, 1), y.to, "black");
    svg_legend(out, s, b.shown, x.to + LABEL_WIDTH, TOP);
    svg_end(out);
}
