/* The language layer, on top of a backend's spelling and a target. docs/dialect.md describes it. */
typedef signed char i8;
typedef short i16;

#define TK_EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define TK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TK_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TK_INFINITY tk_float(0x7f800000u)
#define TK_NAN tk_float(0x7fc00000u)

/* This thread's number among all threads of the launch. */
TK_FUNCTION i64 tk_global_thread(void) { return (i64)tk_group() * TK_THREADS + tk_thread(); }

#ifndef tk_await_launches /* a target whose launches don't overlap */
TK_FUNCTION void tk_await_launches(void) {}
TK_FUNCTION void tk_admit_next_launch(void) {}
TK_FUNCTION void tk_await_then_admit(void) {}
TK_FUNCTION void tk_prefetch_early(TK_GLOBAL const void *from, int bytes) {}
#endif

#ifndef tk_cluster_barrier /* a group on its own is a cluster of one */
#define tk_cluster_barrier tk_barrier
#endif

#include "dialect/fp8.h"
#include "dialect/math.h"
#include "dialect/memory.h"
#include "dialect/reduce.h"
#include "dialect/tensor.h"
