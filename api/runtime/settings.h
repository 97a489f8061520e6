/* A device's options, with the environment filling in what the caller left out. */
#ifndef TERN_API_RUNTIME_SETTINGS_H
#define TERN_API_RUNTIME_SETTINGS_H

#include "api/core/error.h"
#include "api/runtime/target.h"

#include <tern/device.h>

/* The strings are borrowed, for the length of one call. */
typedef struct {
    tern_device_options options;
    tern_logger log;
    const tern_target *target; /* or NULL */
    uint64_t cache_limit;      /* bytes */
    int compile_threads;
} tern_settings;

/* `options` may be NULL. */
tern_status tern_read_settings(const tern_device_options *options, tern_settings *settings);

tern_setup tern_setup_for(const tern_backend *backend, const tern_settings *settings);

/* The folder is from malloc, or NULL if there is none to use. */
tern_status tern_cache_folder(const tern_settings *settings, char **folder);

/* Copies `text` without blanks and in lower case. False if it doesn't fit. */
bool tern_normalise(const char *text, char *out, size_t size);

#endif
