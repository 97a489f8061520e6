#include "backends/driver/rtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 16 };

/* Reads the program's log or code into new memory; NULL on failure. */
static char *read_out(void *program, int (*measure)(void *, size_t *), int (*read)(void *, char *),
                      size_t *size) {
    if (measure(program, size)) return NULL;
    char *bytes = calloc(*size + 1, 1);
    if (!bytes || !*size || !read(program, bytes)) return bytes;
    free(bytes);
    return NULL;
}

tern_result tern_rtc_compile(const tern_rtc *rtc, const char *options, tern_source source,
                             tern_binary *binary) {
    char words[512], *rest = NULL;
    const char *list[MAX_OPTIONS];
    int count = 0;
    snprintf(words, sizeof words, "%s", options);
    for (char *word = strtok_r(words, " ", &rest); word && count < MAX_OPTIONS;
         word = strtok_r(NULL, " ", &rest))
        list[count++] = word;

    void *program = NULL;
    int code = rtc->create(&program, source.text, source.entry, 0, NULL, NULL);
    if (!code) {
        size_t log_size;
        code = rtc->compile(program, count, list);
        binary->log = read_out(program, rtc->log_size, rtc->log, &log_size);
        if (!code) binary->code = read_out(program, rtc->code_size, rtc->code, &binary->size);
        rtc->destroy(&program);
    }
    if (code)
        return tern_result_fail(TERN_RESULT_NOT_COMPILED, "%s cannot compile %s: %s\n%s", rtc->name,
                                source.entry, rtc->error_name(code),
                                binary->log ? binary->log : "");
    if (!binary->code) return tern_result_no_host_memory();
    snprintf(binary->compiler, sizeof binary->compiler, "%s", rtc->name);
    return TERN_RESULT_OK;
}
