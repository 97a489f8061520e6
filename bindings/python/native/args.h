/* Builds an op's struct from Python's keywords, which are its fields.
 *
 * None leaves a field at its default. A list is an array, in which None is a tensor of zero bytes,
 * and a dictionary is a struct. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_ARGS_H
#define TERN_BINDINGS_PYTHON_NATIVE_ARGS_H

#include "bindings/python/native/tables.h"
#include "bindings/python/native/tensors.h"

/* A tensor among the args, with the buffer that was borrowed for it. */
typedef struct operand {
    borrowed_tensor borrowed;
    tern_tensor *tensor; /* the args' own */
    struct operand *next;
} operand;

/* Holds all that the args point to, on the stack if they are few. */
typedef struct {
    tern_device *device;
    int place;
    operand *operands; /* those that aren't empty */
    char *free;
    size_t room;
    void **blocks; /* from malloc. Each starts with the one before */
    _Alignas(16) char first_block[8192];
} args_builder;

bool start_args(void);

void begin_args(args_builder *builder, tern_device *device, int place);
void *build_args(args_builder *builder, const struct_table *table, PyObject *names,
                 PyObject *const *values);
void end_args(args_builder *builder);

#endif
