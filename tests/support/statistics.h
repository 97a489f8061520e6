/* For tests of random draws. The draws are fixed, so a pass is for good. */
#ifndef TERN_TESTS_SUPPORT_STATISTICS_H
#define TERN_TESTS_SUPPORT_STATISTICS_H

/* A mean of `count` terms must lie within five standard errors. */
void expect_statistic(const char *name, double got, double expected, double variance, double count);

double moment(const double *x, int power, int count, int step);

/* Of ones after dropout: the share of zeros is the rate, and the mean is still 1. */
void expect_dropped_at_rate(const double *y, int count, double rate);

/* Of two runs of ones after dropout. */
double correlation(const double *x, const double *y, int count, int step, double rate);

#endif
