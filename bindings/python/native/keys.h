/* Reads PyTorch's dispatch keys, at the places that _keys.py has found. */
#ifndef TERN_BINDINGS_PYTHON_NATIVE_KEYS_H
#define TERN_BINDINGS_PYTHON_NATIVE_KEYS_H

#include "bindings/python/native/objects.h"

/* Takes a Keys, or None. */
bool start_keys(PyObject *keys);

/* Whether a mode, a transform or a tracer wants the thread's ops. Always, if there were no Keys. */
bool thread_needs_dispatcher(void);

/* Only if there were Keys. */
uint64_t keys_of(PyObject *tensor);

/* As the imaginary part of a conjugate does, which is negated only there. */
bool keys_need_dispatcher(uint64_t keys);

#endif
