/* Version, errors, handles, and the rules that every call follows.
 *
 * Errors. A call that can fail returns a status and leaves a message for tern_last_error(). A
 * refused call writes nothing. The library never exits, aborts or prints unasked.
 *
 * Handles. Destroying NULL does nothing. Children keep their device alive, so any order is fine.
 * A call that takes a stream takes it first.
 *
 * Threads. Devices, buffers and kernels are shared freely. A stream, an event or a graph is used
 * by one thread at a time. After fork(), a child can use Tern only if its parent had not.
 *
 * Structs that start with `size` only grow at the end. Initialise one with its INIT macro, which
 * sets the size and the defaults. Fields past a caller's size take their defaults. In a struct that
 * was made another way, a 0 where the default isn't 0 is taken for an oversight, and refused. */
#ifndef TERN_BASE_H
#define TERN_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TERN_VERSION_MAJOR 0
#define TERN_VERSION_MINOR 1
#define TERN_VERSION_PATCH 0

#ifdef __cplusplus
#define TERN_API extern "C" __attribute__((visibility("default")))
#else
#define TERN_API __attribute__((visibility("default")))
#endif

typedef enum tern_status {
    TERN_OK = 0,
    TERN_ERROR_INVALID_ARGUMENT = 1,
    TERN_ERROR_UNAVAILABLE = 2,   /* a library, device or compiler is missing */
    TERN_ERROR_OUT_OF_MEMORY = 3, /* on the host or the device */
    TERN_ERROR_COMPILE = 4,
    TERN_ERROR_BACKEND = 5,    /* the vendor's driver failed */
    TERN_ERROR_DEVICE_DATA = 6 /* an earlier op met an index out of range; see tern_stream_wait */
} tern_status;

typedef struct tern_device tern_device;
typedef struct tern_stream tern_stream;
typedef struct tern_buffer tern_buffer;
typedef struct tern_event tern_event;
typedef struct tern_graph tern_graph;
typedef struct tern_kernel tern_kernel;

/* The version of the library that is running, as "0.1.0". */
TERN_API const char *tern_version(void);

/* The message of this thread's last failure, valid until its next one. Never NULL. */
TERN_API const char *tern_last_error(void);

/* The enumerator's name, as "TERN_OK". */
TERN_API const char *tern_status_name(tern_status status);

#endif
