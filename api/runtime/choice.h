/* Finds and opens the device that the settings choose. */
#ifndef TERN_API_RUNTIME_CHOICE_H
#define TERN_API_RUNTIME_CHOICE_H

#include "api/runtime/device.h"

/* Opens a device of any backend, so that tests can bring their own. */
tern_status tern_device_open_on(const tern_backend *backend, int index,
                                const tern_device_options *options, tern_device **device);

#endif
