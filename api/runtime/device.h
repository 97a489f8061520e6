/* An open device. It is counted: its handle and each child hold one reference. */
#ifndef TERN_API_RUNTIME_DEVICE_H
#define TERN_API_RUNTIME_DEVICE_H

#include "api/runtime/kernel_table.h"
#include "api/runtime/retire.h"
#include "api/runtime/settings.h"
#include "api/runtime/tuning.h"

#include <stdatomic.h>

struct tern_device {
    atomic_int references;
    const tern_backend *backend;
    const tern_device_calls *calls;
    void *native;
    int index;
    tern_chip chip;   /* with its limits capped to the target in use */
    tern_setup setup; /* owns its path */
    tern_kernel_table kernels;
    tern_tuning tuning;
    tern_retired_list retired;
};

/* The start of a public call that takes a device, or a handle that has one. */
#define TERN_ENTER_DEVICE(device)                                               \
    do {                                                                        \
        TERN_TRY(tern_enter(__func__, (device) ? &(device)->setup.log : NULL)); \
        TERN_REQUIRE_GIVEN(device);                                             \
    } while (0)
#define TERN_ENTER_AS(call, handle)                                                 \
    do {                                                                            \
        TERN_TRY(tern_enter(call, (handle) ? &(handle)->device->setup.log : NULL)); \
        TERN_REQUIRE_GIVEN(handle);                                                 \
    } while (0)
#define TERN_ENTER(handle) TERN_ENTER_AS(__func__, handle)

/* One of the device's backend calls, as a status. */
#define TERN_CALL(device, function, ...) \
    tern_from_backend((device)->calls->function((device)->native, __VA_ARGS__))

/* Takes over the backend's device `native`, even if it fails. */
tern_status tern_device_around(const tern_backend *backend, int index, void *native,
                               const tern_settings *settings, tern_device **device);

tern_device *tern_device_retain(tern_device *device);

tern_status tern_write_info(const tern_backend *backend, int index, const tern_chip *chip,
                            tern_device_info *info);

#endif
