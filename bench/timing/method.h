/* How workloads are timed. All zeros is the default of docs/benchmarks.md. */
#ifndef BENCH_METHOD_H
#define BENCH_METHOD_H

#include <stdbool.h>

typedef enum size_choice { SIZE_AUTO, SIZE_FULL, SIZE_SMALL } size_choice;

typedef struct method {
    size_choice size;
    bool warm_cache, wall_clock;
    bool by_kernel; /* also breaks the time down */
} method;

static inline const char *method_timer(method how) {
    return how.wall_clock ? "wall clock" : "device events";
}

static inline const char *method_name(method how) {
    if (how.wall_clock) return how.warm_cache ? "warm cache, wall clock" : "cold cache, wall clock";
    return how.warm_cache ? "warm cache, device events" : "cold cache, device events";
}

#endif
