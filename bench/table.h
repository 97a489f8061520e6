/* The table of a run, with the backends side by side. */
#ifndef BENCH_TABLE_H
#define BENCH_TABLE_H

#include <jansson.h>

/* `greetings` has one for each backend. `rows` maps a workload to its answers, in that order. */
void table_print(const json_t *greetings, json_t *rows);

#endif
