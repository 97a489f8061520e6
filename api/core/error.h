/* The per-thread error message, and the start of every public call. */
#ifndef TERN_API_CORE_ERROR_H
#define TERN_API_CORE_ERROR_H

#include "backends/report.h"

#include <inttypes.h>
#include <tern/base.h>

#define TERN_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Names the public call for later messages, and refuses it in a forked child. `log` may be NULL. */
tern_status tern_enter(const char *call, const tern_logger *log);
const char *tern_current_call(void);

/* Sends the rest of this call's errors to `log` too. */
void tern_log_errors_to(const tern_logger *log);

/* From now on, a forked child can't use the library: vendors' drivers don't survive a fork. */
void tern_forbid_fork(void);
bool tern_is_forked(void);

/* Sets the message, behind the call's name. */
void tern_explain(const char *format, ...) TERN_PRINTF(1);

/* Adds to the message which entry of an array it is about. */
void tern_explain_entry(int64_t index);

/* Macros, so that analysers see which status comes back. */
#define tern_fail(status, ...) (tern_explain(__VA_ARGS__), (tern_status)(status))
#define tern_invalid(...) tern_fail(TERN_ERROR_INVALID_ARGUMENT, __VA_ARGS__)
#define tern_no_host_memory() tern_fail(TERN_ERROR_OUT_OF_MEMORY, "out of host memory")

/* Returns from the calling function with a message unless `condition` holds. */
#define TERN_REQUIRE(condition, ...)                        \
    do {                                                    \
        if (!(condition)) return tern_invalid(__VA_ARGS__); \
    } while (0)
#define TERN_REQUIRE_GIVEN(pointer) TERN_REQUIRE(pointer, #pointer " is NULL")

/* A backend's result and message as the call's. */
static inline tern_status tern_from_backend(tern_result result) {
    if (!result) return TERN_OK;
    tern_explain("%s", tern_result_message());
    switch (result) {
    case TERN_RESULT_INVALID: return TERN_ERROR_INVALID_ARGUMENT;
    case TERN_RESULT_UNAVAILABLE: return TERN_ERROR_UNAVAILABLE;
    case TERN_RESULT_NO_MEMORY: return TERN_ERROR_OUT_OF_MEMORY;
    case TERN_RESULT_NOT_COMPILED: return TERN_ERROR_COMPILE;
    default: return TERN_ERROR_BACKEND;
    }
}

#endif
