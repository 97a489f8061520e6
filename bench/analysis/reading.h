/* Reads pytest-benchmark's format, whoever wrote it. */
#ifndef BENCH_READING_H
#define BENCH_READING_H

#include "bench/analysis/json.h"

/* What Tern adds to that format has this version, under the key "tern_format". */
enum { RESULTS_FORMAT = 1 };

/* NULL, with a complaint, if the file isn't in that format. */
json_t *read_document(const char *path);

/* "interrupted", "failed" or "unfinished" if it holds only a part of its run, and otherwise "". */
const char *why_partial(const json_t *document);

/* An entry of a document's "benchmarks" as a *result*, or NULL if it has no name or no time. A
 * result is an object whose strings are safe to show, and "" where unknown:
 *   name                          the workload's, marked if its size is small
 *   suite, backend
 *   device, driver, target, compiler, commit, method
 *   stats, extra_info             the entry's own, unchecked but for the median */
json_t *read_result(const json_t *document, const json_t *entry);

/* From 1e-15 to 1e21, so that ratios and logarithms are finite. */
bool is_plausible(double value);

/* One of a result's statistics, or of its extra figures. 0 if it is missing or implausible. */
double statistic(const json_t *result, const char *key);
double extra_figure(const json_t *result, const char *key);

#endif
