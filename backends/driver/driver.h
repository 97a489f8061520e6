/* HIP mirrors CUDA's driver API call for call, so both backends share one implementation of
 * tern_device_calls. Each binds this table to its own symbols and supplies the few that differ. */
#ifndef TERN_BACKENDS_DRIVER_DRIVER_H
#define TERN_BACKENDS_DRIVER_DRIVER_H

#include "backends/backend.h"

/* Values on which the two vendors agree. Each backend asserts that against its own list. */
enum {
    TERN_DRIVER_NO_MEMORY = 2,
    TERN_DRIVER_NOT_FOUND = 500,
    TERN_DRIVER_NOT_READY = 600,
    TERN_DRIVER_CAPTURE_IMPLICIT = 906,
    TERN_DRIVER_NON_BLOCKING = 1,
    TERN_DRIVER_HOST_PORTABLE_MAPPED = 3,
    TERN_DRIVER_CAPTURE_RELAXED = 2,
};

typedef struct tern_driver_device tern_driver_device;

typedef struct {
    int (*allocate)(void **, size_t);
    int (*release)(void *);
    int (*allocate_pinned)(void **, size_t, unsigned);
    int (*release_pinned)(void *);
    int (*stream_create)(void **, unsigned);
    int (*stream_destroy)(void *);
    int (*stream_wait)(void *);
    int (*stream_poll)(void *);
    int (*stream_wait_event)(void *, void *, unsigned);
    int (*stream_is_captured)(void *, int *);
    int (*event_create)(void **, unsigned);
    int (*event_destroy)(void *);
    int (*event_record)(void *, void *);
    int (*event_wait)(void *);
    int (*event_poll)(void *);
    int (*event_elapsed)(float *, void *, void *);
    int (*module_load)(void **, const void *);
    int (*module_unload)(void *);
    int (*module_function)(void **, void *, const char *);
    int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *, void **, void **);
    int (*capture_begin)(void *, int);
    int (*capture_end)(void *, void **);
    int (*capture_exchange_mode)(int *);
    int (*graph_instantiate)(void **, void *, unsigned long long);
    int (*graph_destroy)(void *);
    int (*instance_launch)(void *, void *);
    int (*instance_destroy)(void *);

    /* Written by the backend. enter() makes the device current and says what leave() restores. */
    int (*enter)(const tern_driver_device *device, intptr_t *previous);
    void (*leave)(const tern_driver_device *device, intptr_t previous);
    void (*close)(const tern_driver_device *device);
    int (*copy)(void *to, const void *from, size_t size, void *stream);
    int (*raise_limits)(void *function, int bytes); /* NULL where no permission is needed */
    int (*launch_early)(void *function, void *stream, tern_invocation *dispatch); /* may be NULL */
    int (*encode_map)(void *address, const tern_map_request *request, tern_tensor_map *map);
    const char *(*error_name)(int code);
    int64_t max_grid_threads;
} tern_driver;

struct tern_driver_device {
    const tern_driver *driver;
    int ordinal;
    void *context;
};

extern const tern_device_calls tern_driver_calls;

/* Turns the vendor's code into a result; `action` completes "cannot ...". */
tern_result tern_driver_check(const tern_driver *driver, int code, const char *action);

tern_result tern_driver_open(tern_driver_device prototype, void **device);

#endif
