/* A line for each column through the medians, in a band from 20% to 80% of the rounds. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/analysis/plots.h"
#include "bench/analysis/svg.h"
#include "bench/timing/statistics.h"

enum { MAX_POINTS = 16, LEFT = 68, RIGHT = 340, TOP = 36, BOTTOM = 230, INSET = 20 };

const char *const swept_parameters[] = {"seq",   "head_size", "percent", "batch",
                                        "heads", "margin",    NULL};

typedef struct point {
    double value;
    const json_t *row;
} point;

static json_t *parameters_of(const json_t *row) {
    const json_t *extra = json_object_get(first_result(row, "parameters"), "extra_info");
    return json_object_get(extra, "parameters");
}

static bool differ_only_in(json_t *a, json_t *b, const char *parameter) {
    const char *key;
    json_t *value;
    json_object_foreach(a, key, value) {
        if (strcmp(key, parameter) != 0 && !json_equal(value, json_object_get(b, key)))
            return false;
    }
    return json_is_number(json_object_get(b, parameter));
}

static int by_value(const void *a, const void *b) {
    double x = ((const point *)a)->value, y = ((const point *)b)->value;
    return (x > y) - (x < y);
}

/* The default row, and those that change only this parameter. */
static int find_points(const json_t *rows, const char *parameter, point *points) {
    static const char base_name[] = "rope_sweep_default_grad";
    json_t *base = NULL;
    size_t i;
    const json_t *row;
    json_array_foreach(rows, i, row) {
        if (!base &&
            !strncmp(text_at(first_result(row, NULL), "name"), base_name, strlen(base_name)))
            base = parameters_of(row);
    }
    int count = 0;
    json_array_foreach(rows, i, row) {
        point p = {number_at(parameters_of(row), parameter), row};
        bool is_wanted =
            base && count < MAX_POINTS && differ_only_in(base, parameters_of(row), parameter);
        for (int j = 0; j < count; j++) is_wanted &= by_value(&points[j], &p) != 0;
        if (is_wanted) points[count++] = p;
    }
    qsort(points, (size_t)count, sizeof *points, by_value);
    return count;
}

/* In microseconds. A file without the rounds gives the median for every fraction. */
static double time_at(const json_t *result, double fraction) {
    const json_t *data = json_object_get(json_object_get(result, "stats"), "data");
    double *rounds = calloc(json_array_size(data) + 1, sizeof *rounds);
    int count = 0;
    for (size_t i = 0; rounds && i < json_array_size(data); i++) {
        rounds[count] = json_number_value(json_array_get(data, i));
        count += is_plausible(rounds[count]);
    }
    if (count) sort_samples(rounds, count);
    double seconds = count ? quantile(rounds, count, fraction) : statistic(result, "median");
    free(rounds);
    return 1e6 * seconds;
}

static void draw_column(FILE *out, int c, const point *points, int count, axis x, axis y) {
    fputs("<polygon class=\"band\" points=\"", out);
    for (int step = 0; step < 2 * count; step++) { /* along the top, and back along the bottom */
        int i = step < count ? step : 2 * count - 1 - step;
        const json_t *result = result_in(points[i].row, c);
        if (result)
            fprintf(out, "%.1f,%.1f ", pixel(x, i),
                    pixel(y, time_at(result, step < count ? 0.8 : 0.2)));
    }
    fprintf(out, "\" fill=\"%s\" opacity=\"0.25\"/>\n", column_colour(c));
    double last_x = 0, last_y = 0;
    for (int i = 0; i < count; i++) {
        const json_t *result = result_in(points[i].row, c);
        if (!result) continue;
        double at_x = pixel(x, i), at_y = pixel(y, 1e6 * statistic(result, "median"));
        if (last_x > 0) svg_line(out, last_x, last_y, at_x, at_y, column_colour(c));
        fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"%s\"/>\n", at_x, at_y,
                column_colour(c));
        last_x = at_x, last_y = at_y;
    }
}

void plot_sweep(FILE *out, const sheet *s, const char *parameter, const json_t *rows) {
    point points[MAX_POINTS];
    int count = find_points(rows, parameter, points);
    if (count < 2) return;
    bool shown[MAX_COLUMNS] = {0};
    double most = 0;
    for (int c = 0; c < s->column_count; c++)
        for (int i = 0; i < count; i++) {
            const json_t *result = result_in(points[i].row, c);
            shown[c] |= result != NULL;
            most = fmax(most, fmax(time_at(result, 0.8), 1e6 * statistic(result, "median")));
        }
    axis x = {0, count - 1, LEFT + INSET, RIGHT - INSET, false}, y = linear_axis(most, BOTTOM, TOP);

    char text[64];
    snprintf(text, sizeof text, "RoPE, forward and backward, by %s", parameter);
    svg_begin(out, RIGHT + LEGEND_WIDTH, fmax(BOTTOM + 44, TOP + s->column_count * LEGEND_STEP),
              text);
    svg_y_ticks(out, (axis){.from = LEFT, .to = RIGHT}, y, "time, us");
    for (int i = 0; i < count; i++) {
        snprintf(text, sizeof text, "%g", points[i].value);
        svg_text(out, pixel(x, i), BOTTOM + 12, "middle", text);
    }
    svg_text(out, (LEFT + RIGHT) / 2.0, BOTTOM + 30, "middle", parameter);
    for (int c = 0; c < s->column_count; c++)
        if (shown[c]) draw_column(out, c, points, count, x, y);
    svg_legend(out, s, shown, RIGHT + 10, TOP);
    svg_end(out);
}
