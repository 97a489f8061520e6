/* What passes between the runtime and a code object. It is compiled into every kernel, so it is
 * both C and C++ and includes nothing. */
#ifndef HIP_DOUBLE_ABI_H
#define HIP_DOUBLE_ABI_H

enum { HIP_MODEL_WIDEST_WAVE = 64, HIP_MODEL_MOST_LDS = 160 << 10 };

/* What one lane shows to the rest of its wave. */
typedef struct {
    unsigned a[8], b[8];
} hip_model_offer;

/* The running thread's view of the chip. */
typedef struct {
    unsigned thread, threads, group, groups;
    void (*barrier)(void);
    /* Waits for the whole wave and gives its offers, which last until the next exchange. */
    const hip_model_offer *(*exchange)(hip_model_offer mine);
    /* Ends the launch. */
    void (*misaligned)(const char *file, unsigned line, const void *address);
} hip_model_machine;

/* A code object is a shared library that exports one of these as `hip_model_export`. */
typedef struct {
    const char *arch, *entry;
    void (*run)(const hip_model_machine *machine, void **arguments); /* NULL: no such entry */
    const unsigned *argument_sizes;                                  /* ends in 0 */
    unsigned max_threads, wave;
    unsigned char *static_lds, *static_lds_end;
    unsigned char *dynamic_lds; /* HIP_MODEL_MOST_LDS long */
} hip_model_kernel;

#endif
