/* NVRTC and hipRTC have the same calls too. */
#ifndef TERN_BACKENDS_DRIVER_RTC_H
#define TERN_BACKENDS_DRIVER_RTC_H

#include "backends/backend.h"

enum { TERN_RTC_NO_MEMORY = 1, TERN_RTC_OPTIONS_SIZE = 512 };

typedef struct {
    int (*create)(void **, const char *, const char *, int, const char *const *,
                  const char *const *);
    int (*destroy)(void **);
    int (*compile)(void *, int, const char *const *);
    int (*log_size)(void *, size_t *);
    int (*log)(void *, char *);
    int (*code_size)(void *, size_t *);
    int (*code)(void *, char *);
    const char *(*error_name)(int);
    char name[128]; /* with its version; empty until the compiler is loaded */
} tern_rtc;

/* `options` are separated by spaces. */
tern_result tern_rtc_compile(const tern_rtc *rtc, const char *options, tern_source source,
                             tern_binary *binary);

#endif
