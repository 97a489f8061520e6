/* How backends report failures and log. */
#ifndef TERN_BACKENDS_REPORT_H
#define TERN_BACKENDS_REPORT_H

#define TERN_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Returns from the calling function unless `call`, a tern_result or a tern_status, is zero. */
#define TERN_TRY(call)                      \
    do {                                    \
        __typeof__(call) failure_ = (call); \
        if (failure_) return failure_;      \
    } while (0)

enum { TERN_MESSAGE_SIZE = 4096 };

typedef enum {
    TERN_RESULT_OK,
    TERN_RESULT_INVALID,
    TERN_RESULT_UNAVAILABLE,
    TERN_RESULT_NO_MEMORY,
    TERN_RESULT_NOT_COMPILED,
    TERN_RESULT_FAILED,
} tern_result;

void tern_result_explain(const char *format, ...) TERN_PRINTF(1);
/* The reason for this thread's last failure. */
const char *tern_result_message(void);

/* A macro, so that analysers see which result comes back. */
#define tern_result_fail(result, ...) (tern_result_explain(__VA_ARGS__), (tern_result)(result))
#define tern_result_no_host_memory() tern_result_fail(TERN_RESULT_NO_MEMORY, "out of host memory")

typedef enum { TERN_SAY_NOTHING, TERN_SAY_ERROR, TERN_SAY_INFO, TERN_SAY_DEBUG } tern_verbosity;

typedef struct {
    tern_verbosity verbosity;
    void (*write)(void *context, int level, const char *line); /* NULL: standard error */
    void *context;
} tern_logger;

void tern_log(const tern_logger *log, tern_verbosity level, const char *format, ...) TERN_PRINTF(3);

#endif
