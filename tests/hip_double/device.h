#ifndef HIP_DOUBLE_DEVICE_H
#define HIP_DOUBLE_DEVICE_H

#include <stdbool.h>

enum { DEVICE_COUNT = 2 };
#define DEVICE_MEMORY ((size_t)4 << 30)

/* Each thread has its own. */
int current_device(void);

const char *device_arch(int device);

bool is_allocated(const void *address);

#endif
