/* Results in pytest-benchmark's JSON format. */
#ifndef BENCH_RESULTS_H
#define BENCH_RESULTS_H

#include <jansson.h>

#include "bench/measure.h"

/* One entry of "benchmarks". */
json_t *results_entry(const measurement *m, const suite *home, const char *backend);

/* Writes a whole file around an array of entries. Says why on standard error if it can't. */
bool results_write(const char *path, json_t *entries);

/* A string from a driver or a user, which may not be the UTF-8 that JSON needs. */
json_t *text_to_json(const char *text);

/* An object's member: "" or 0 if it is missing. */
const char *text_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);

#endif
