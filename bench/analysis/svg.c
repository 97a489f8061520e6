#include "bench/analysis/svg.h"

#include <math.h>

#include "bench/analysis/grid.h"

double pixel(axis a, double value) {
    double share = a.is_log ? log(value / a.least) / log(a.most / a.least)
                            : (value - a.least) / (a.most - a.least);
    return a.from + share * (a.to - a.from);
}

/* 1, 2 or 5 times a power of ten, such that six steps reach `most`. */
static double round_step(double most) {
    double power = pow(10, floor(log10(most / 6))), needed = most / 6 / power - 1e-9;
    return power * (needed <= 1 ? 1 : needed <= 2 ? 2 : needed <= 5 ? 5 : 10);
}

axis linear_axis(double most, double from, double to) {
    double step = round_step(most);
    return (axis){0, step * ceil(most / step - 1e-9), from, to, false};
}

axis log_axis(tally values, double from, double to) {
    return (axis){pow(10, floor(log10(values.least))), pow(10, floor(log10(values.most)) + 1), from,
                  to, true};
}

void svg_begin(FILE *out, double width, double height, const char *title) {
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
            "viewBox=\"0 0 %.0f %.0f\" font-family=\"sans-serif\" font-size=\"12\" "
            "role=\"img\"><title>",
            width, height, width, height);
    print_escaped(out, title);
    fputs("</title>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/><g font-weight=\"bold\">",
          out);
    svg_text(out, 8, 16, "start", title);
    fputs("</g>\n", out);
}

void svg_end(FILE *out) { fputs("</svg>\n", out); }

void svg_text(FILE *out, double x, double y, const char *anchor, const char *text) {
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", x, y + 4, anchor);
    print_escaped(out, text);
    fputs("</text>\n", out);
}

void svg_line(FILE *out, double x1, double y1, double x2, double y2, const char *colour) {
    fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\"/>\n", x1, y1, x2, y2, colour);
}

/* False past the last. */
static bool find_tick(axis a, int index, double *place, short_text *label) {
    double value = a.is_log ? a.least * pow(10, index) : index * round_step(a.most);
    *place = pixel(a, value);
    snprintf(label->text, sizeof label->text, "%g", value);
    return value <= a.most * 1.001;
}

void svg_x_ticks(FILE *out, axis x, axis y, const char *caption) {
    double at;
    short_text label;
    for (int i = 0; find_tick(x, i, &at, &label); i++) {
        svg_line(out, at, y.from, at, y.to, "#ddd");
        svg_text(out, at, y.from + 12, "middle", label.text);
    }
    svg_text(out, (x.from + x.to) / 2, y.from + 30, "middle", caption);
}

void svg_y_ticks(FILE *out, axis x, axis y, const char *caption) {
    double at;
    short_text label;
    for (int i = 0; find_tick(y, i, &at, &label); i++) {
        svg_line(out, x.from, at, x.to, at, "#ddd");
        svg_text(out, x.from - 6, at, "end", label.text);
    }
    fputs("<g transform=\"rotate(-90)\">", out);
    svg_text(out, -(y.from + y.to) / 2, 12, "middle", caption);
    fputs("</g>\n", out);
}

const char *column_colour(int c) {
    /* Okabe and Ito's colours, which stay apart for colour-blind readers. */
    static const char *const colours[] = {"#0072b2", "#e69f00", "#009e73", "#d55e00",
                                          "#cc79a7", "#56b4e9", "#000000", "#999999"};
    return colours[c % (int)(sizeof colours / sizeof *colours)];
}

void svg_legend(FILE *out, const sheet *s, const bool *shown, double x, double y) {
    for (int c = 0; c < s->column_count; c++) {
        if (!shown[c]) continue;
        fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"10\" height=\"10\" fill=\"%s\"/>", x, y,
                column_colour(c));
        svg_text(out, x + 15, y + 5, "start", column_title(s, c));
        y += LEGEND_STEP;
    }
}
