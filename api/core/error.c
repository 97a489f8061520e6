#include "api/core/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local struct {
    const char *call;
    tern_logger log; /* a copy: the device that it came from may close during the call */
    char message[TERN_MESSAGE_SIZE];
} current;

static bool is_forked;

static void note_fork(void) { is_forked = true; }
static void watch_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

void tern_forbid_fork(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
}

bool tern_is_forked(void) { return is_forked; }

void tern_log_errors_to(const tern_logger *log) { current.log = log ? *log : (tern_logger){0}; }

tern_status tern_enter(const char *call, const tern_logger *log) {
    current.call = call;
    tern_log_errors_to(log);
    if (!is_forked) return TERN_OK;
    return tern_fail(TERN_ERROR_UNAVAILABLE,
                     "this process was forked after its parent had used Tern, which drivers don't "
                     "survive; fork first, or exec");
}

const char *tern_current_call(void) { return current.call; }

void tern_explain(const char *format, ...) {
    size_t prefix = (size_t)snprintf(current.message, sizeof current.message, "%s: ", current.call);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(current.message + prefix, sizeof current.message - prefix, format, arguments);
    va_end(arguments);
    tern_log(&current.log, TERN_SAY_ERROR, "%s", current.message);
}

void tern_explain_entry(int64_t index) {
    size_t used = strlen(current.message);
    snprintf(current.message + used, sizeof current.message - used, " (at entry %" PRId64 ")",
             index);
}

const char *tern_last_error(void) { return current.message; }

const char *tern_status_name(tern_status status) {
    switch (status) {
    case TERN_OK: return "TERN_OK";
    case TERN_ERROR_INVALID_ARGUMENT: return "TERN_ERROR_INVALID_ARGUMENT";
    case TERN_ERROR_UNAVAILABLE: return "TERN_ERROR_UNAVAILABLE";
    case TERN_ERROR_OUT_OF_MEMORY: return "TERN_ERROR_OUT_OF_MEMORY";
    case TERN_ERROR_COMPILE: return "TERN_ERROR_COMPILE";
    case TERN_ERROR_BACKEND: return "TERN_ERROR_BACKEND";
    case TERN_ERROR_DEVICE_DATA: return "TERN_ERROR_DEVICE_DATA";
    }
    return "not a tern_status";
}

#define TEXT(x) #x
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *tern_version(void) {
    return DOTTED(TERN_VERSION_MAJOR, TERN_VERSION_MINOR, TERN_VERSION_PATCH);
}
