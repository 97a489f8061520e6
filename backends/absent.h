/* The calls of a device that isn't there. Plans can be made for it, and nothing runs. */
#ifndef TERN_BACKENDS_ABSENT_H
#define TERN_BACKENDS_ABSENT_H

#include "backends/backend.h"

extern const tern_device_calls tern_absent_calls;

#endif
