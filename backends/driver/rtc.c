#include "backends/driver/rtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads the program's log or code into new memory, and gives the vendor's code. */
static int read_out(void *program, int (*measure)(void *, size_t *), int (*read)(void *, char *),
                    char **bytes, size_t *size) {
    int code = measure(program, size);
    if (code) return code;
    *bytes = calloc(*size + 1, 1);
    if (!*bytes) return TERN_RTC_NO_MEMORY;
    return *size ? read(program, *bytes) : 0;
}

tern_result tern_rtc_compile(const tern_rtc *rtc, const char *options, tern_source source,
                             tern_binary *binary) {
    char words[TERN_RTC_OPTIONS_SIZE], *rest = NULL;
    const char *list[TERN_RTC_OPTIONS_SIZE / 2];
    int count = 0;
    if (snprintf(words, sizeof words, "%s", options) >= (int)sizeof words)
        return tern_result_fail(TERN_RESULT_NOT_COMPILED, "the compiler's options are too long");
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        list[count++] = word;

    void *program = NULL;
    int code = rtc->create(&program, source.text, source.entry, 0, NULL, NULL);
    if (!code) {
        size_t log_size;
        char *bytes = NULL;
        code = rtc->compile(program, count, list);
        read_out(program, rtc->log_size, rtc->log, &binary->log, &log_size);
        if (!code) code = read_out(program, rtc->code_size, rtc->code, &bytes, &binary->size);
        binary->code = bytes;
        rtc->destroy(&program);
    }
    if (code)
        return tern_result_fail(code == TERN_RTC_NO_MEMORY ? TERN_RESULT_NO_MEMORY
                                                           : TERN_RESULT_NOT_COMPILED,
                                "%s cannot compile %s: %s (%d)\n%s", rtc->name, source.entry,
                                rtc->error_name(code), code, binary->log ? binary->log : "");
    snprintf(binary->compiler, sizeof binary->compiler, "%s", rtc->name);
    return TERN_RESULT_OK;
}
