/* For tests of random draws. The draws are fixed, so a pass is for good. */
#ifndef TERN_TESTS_SUPPORT_STATISTICS_H
#define TERN_TESTS_SUPPORT_STATISTICS_H

/* A mean of `count` terms must lie within five standard errors. */
void expect_statistic(const char *name, double got, double expected, double variance, double count);

double moment(const double *x, int power, int count, int step);

/* Of two runs of ones after dropout. */
double correlation(const double *x, const double *y, int count, int step, double rate);

#endif
