/* Each product's rate against its arithmetic for each byte, under the best rates that were seen. */
#include <math.h>

#include "bench/analysis/grid.h"
#include "bench/analysis/plots.h"
#include "bench/analysis/svg.h"

enum { LEFT = 68, RIGHT = 700, TOP = 36, BOTTOM = 380 };

typedef struct roofline {
    tally intensities, rates; /* FLOP a byte, and TFLOP/s */
    double bandwidth;         /* the best copy's, in TB/s; 0 if none was timed */
    bool shown[MAX_COLUMNS];
} roofline;

/* A peer does the work that Tern's result counts. 0 if that has no arithmetic. */
static double intensity_of(const json_t *row) {
    const json_t *counted = first_result(row, "flops");
    double bytes = extra_figure(counted, "bytes");
    return bytes > 0 ? extra_figure(counted, "flops") / bytes : 0;
}

static double rate_of(const json_t *row, int c) {
    if (!result_in(row, c) || intensity_of(row) <= 0) return 0;
    return extra_figure(first_result(row, "flops"), "flops") /
           statistic(result_in(row, c), "median") / 1e12;
}

static void survey(roofline *r, const sheet *s, int c) {
    const char *name;
    json_t *row;
    json_object_foreach(s->rows, name, row) {
        double copy_seconds = extra_figure(result_in(row, c), "ceiling_seconds");
        if (copy_seconds > 0)
            r->bandwidth =
                fmax(r->bandwidth, extra_figure(result_in(row, c), "bytes") / copy_seconds / 1e12);
        if (rate_of(row, c) <= 0) continue;
        tally_add(&r->intensities, intensity_of(row));
        tally_add(&r->rates, rate_of(row, c));
        r->shown[c] = true;
    }
}

static void draw_roof(FILE *out, const roofline *r, axis x, axis y) {
    double peak = r->rates.most, ridge = x.least;
    char text[96];
    if (r->bandwidth > 0) {
        double start = fmax(x.least, y.least / r->bandwidth);
        ridge = fmin(fmax(peak / r->bandwidth, x.least), x.most);
        if (start < ridge)
            svg_line(out, pixel(x, start), pixel(y, start * r->bandwidth), pixel(x, ridge),
                     pixel(y, ridge * r->bandwidth), "black");
        snprintf(text, sizeof text, "slope: the best copy, %.4g GB/s", 1e3 * r->bandwidth);
        svg_text(out, x.to - 6, y.from - 28, "end", text);
    }
    svg_line(out, pixel(x, ridge), pixel(y, peak), x.to, pixel(y, peak), "black");
    snprintf(text, sizeof text, "roof: the best product, %.4g TFLOP/s", peak);
    svg_text(out, x.to - 6, y.from - 12, "end", text);
}

static void draw_column(FILE *out, const sheet *s, int c, axis x, axis y) {
    const char *name;
    json_t *row;
    json_object_foreach(s->rows, name, row) {
        if (rate_of(row, c) <= 0) continue;
        fprintf(out,
                "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\" fill=\"%s\" opacity=\"0.6\"><title>",
                pixel(x, intensity_of(row)), pixel(y, rate_of(row, c)), column_colour(c));
        print_escaped(out, name);
        fprintf(out, ": %.4g TFLOP/s</title></circle>\n", rate_of(row, c));
    }
}

void plot_roofline(FILE *out, const sheet *s, int c) {
    roofline r = {0};
    for (int other = 0; other < s->column_count; other++) {
        if (!same_text(s->columns[other].first, s->columns[c].first, "device")) continue;
        if (other < c) return;
        survey(&r, s, other);
    }
    if (!r.rates.count) return;
    axis x = log_axis(r.intensities, LEFT, RIGHT), y = log_axis(r.rates, BOTTOM, TOP);
    json_t *title = json_sprintf("Roofline: %s", text_at(s->columns[c].first, "device"));
    svg_begin(out, RIGHT + 20 + LEGEND_WIDTH,
              fmax(BOTTOM + 44, TOP + s->column_count * LEGEND_STEP), json_string_value(title));
    json_decref(title);
    svg_x_ticks(out, x, y, "FLOP for each byte that must move");
    svg_y_ticks(out, x, y, "TFLOP/s");
    draw_roof(out, &r, x, y);
    for (int other = 0; other < s->column_count; other++)
        if (r.shown[other]) draw_column(out, s, other, x, y);
    svg_legend(out, s, r.shown, RIGHT + 20, TOP);
    svg_end(out);
}
