#include "bindings/python/native/keys.h"

#include <dlfcn.h>

static Py_ssize_t impl_offset, keys_offset;
static unsigned long long lazy_keys, idle_keys, library;
static const char *symbol;

bool start_keys(PyObject *keys) {
    return keys == NONE || PyArg_ParseTuple(retained(keys), "nnKKsK", &impl_offset, &keys_offset,
                                            &lazy_keys, &library, &symbol, &idle_keys);
}

bool thread_needs_dispatcher(void) {
    static _Thread_local const uint64_t *included;
    if (!included && symbol) included = dlsym((void *)(uintptr_t)library, symbol);
    return !included || *included & ~idle_keys;
}

uint64_t keys_of(PyObject *tensor) {
    const char *impl = *(const char **)((char *)tensor + impl_offset);
    return *(const uint64_t *)(impl + keys_offset);
}

bool keys_need_dispatcher(uint64_t keys) { return keys & lazy_keys; }
