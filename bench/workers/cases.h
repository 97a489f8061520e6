/* The test suite's seeded random cases, by the names that it gives them, as gemm_random_3. */
#ifndef BENCH_CASES_H
#define BENCH_CASES_H

#include <stdbool.h>
#include <tern/tern.h>

/* Each family's name in turn, then NULL. */
const char *case_family_name(int index);

#define CASE_NAME_FORMAT "%s_random_%d"

/* False if no case has that name. Else `failure` is NULL, or a message that lasts until the next
 * case. After a failure, the stream is in no state to go on. */
bool run_case(tern_stream *stream, const char *name, const char **failure);

#endif
