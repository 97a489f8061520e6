#include "backends/report.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[TERN_MESSAGE_SIZE];

void tern_result_explain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

const char *tern_result_message(void) { return message; }

void tern_log(const tern_logger *log, tern_verbosity level, const char *format, ...) {
    if (level > log->verbosity) return;
    char line[TERN_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (log->write)
        log->write(log->context, (int)level, line);
    else
        fprintf(stderr, "tern: %s\n", line);
}
