#include "tests/support/statistics.h"

#include "tests/support/expect.h"

#include <math.h>

void expect_statistic(const char *name, double got, double expected, double variance,
                      double count) {
    if (!(fabs(got - expected) <= 5 * sqrt(variance / count)))
        FAIL("%s is %g; expected %g", name, got, expected);
}

double moment(const double *x, int power, int count, int step) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += pow(x[i * step], power);
    return sum / count;
}

double correlation(const double *x, const double *y, int count, int step, double rate) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += (x[i * step] - 1) * (y[i * step] - 1);
    return sum / count * (1 - rate) / rate;
}

void expect_dropped_at_rate(const double *y, int count, double rate) {
    double zeros = 0;
    for (int i = 0; i < count; i++) zeros += y[i] == 0;
    expect_statistic("the share dropped", zeros / count, rate, rate * (1 - rate), count);
    expect_statistic("the mean", moment(y, 1, count, 1), 1, rate / (1 - rate), count);
}
