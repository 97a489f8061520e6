#include "bench/timing/statistics.h"

#include <math.h>
#include <stdlib.h>

static int compare(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

void sort_samples(double *samples, int count) {
    qsort(samples, (size_t)count, sizeof *samples, compare);
}

double quantile(const double *sorted, int count, double fraction) {
    double place = fmin(fmax(count * fraction - 0.5, 0), count - 1);
    double below = sorted[(int)floor(place)], above = sorted[(int)ceil(place)];
    return below + (above - below) * (place - floor(place));
}

statistics statistics_of(const double *samples, int count) {
    double sorted[MOST_SAMPLES] = {0}, total = 0, squares = 0;
    for (int i = 0; i < count; i++) total += sorted[i] = samples[i];
    sort_samples(sorted, count);

    statistics s = {.min = sorted[0], .max = sorted[count - 1], .total = total};
    s.mean = total / count;
    for (int i = 0; i < count; i++) squares += (sorted[i] - s.mean) * (sorted[i] - s.mean);
    s.stddev = count > 1 ? sqrt(squares / (count - 1)) : 0;
    s.low_whisker = s.high_whisker = s.median = quantile(sorted, count, 0.5);
    s.q1 = quantile(sorted, count, 0.25);
    s.q3 = quantile(sorted, count, 0.75);

    double reach = 1.5 * (s.q3 - s.q1);
    for (int i = 0; i < count; i++) {
        s.stddev_outliers += fabs(sorted[i] - s.mean) > s.stddev;
        if (sorted[i] < s.q1 - reach || sorted[i] > s.q3 + reach) {
            s.iqr_outliers++;
        } else {
            s.low_whisker = fmin(s.low_whisker, sorted[i]);
            s.high_whisker = fmax(s.high_whisker, sorted[i]);
        }
    }
    return s;
}

void tally_add(tally *t, double ratio) {
    if (ratio <= 0) return;
    t->least = t->count++ ? fmin(t->least, ratio) : ratio;
    t->most = fmax(t->most, ratio);
    t->logs += log(ratio);
}

double geometric_mean(tally t) { return t.count ? exp(t.logs / t.count) : 0; }
