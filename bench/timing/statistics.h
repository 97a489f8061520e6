/* Summaries of a few rounds, as pytest-benchmark defines them, and of ratios. */
#ifndef BENCH_STATISTICS_H
#define BENCH_STATISTICS_H

typedef struct statistics {
    double min, max, total, mean, stddev, median, q1, q3;
    double low_whisker, high_whisker; /* the extremes within 1.5 IQR of the quartiles */
    int stddev_outliers, iqr_outliers;
} statistics;

/* `count` is from 1 to MOST_SAMPLES. */
enum { MOST_SAMPLES = 64 };
statistics statistics_of(const double *samples, int count);

void sort_samples(double *samples, int count);
/* Each sample stands for the middle of its share of the distribution. */
double quantile(const double *sorted, int count, double fraction);

/* Gathers ratios, but for zeros. */
typedef struct tally {
    int count;
    double logs, least, most;
} tally;
void tally_add(tally *t, double ratio);
double geometric_mean(tally t);

#endif
