#include "api/runtime/device.h"

#include "api/core/args.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tern/interop.h>

static tern_status set_up(tern_device *device, const tern_settings *settings) {
    tern_setup borrowed = tern_setup_for(device->backend, settings);
    device->setup =
        (tern_setup){borrowed.library_path ? strdup(borrowed.library_path) : NULL, borrowed.log};
    if (borrowed.library_path && !device->setup.library_path) return tern_no_host_memory();
    device->kernels.cache.limit = settings->cache_limit;
    TERN_TRY(tern_cache_folder(settings, &device->kernels.cache.folder));
    const char *pack = settings->options.pack_dir;
    if (pack && *pack) {
        device->kernels.pack = (tern_disk_cache){strdup(pack), UINT64_MAX, NULL};
        if (!device->kernels.pack.folder) return tern_no_host_memory();
    }
    TERN_TRY(tern_from_backend(device->backend->describe(device->index, &device->chip)));
    device->retired.device_bytes = device->chip.memory;
    device->kernels.compiler.most_threads =
        device->chip.needs_one_thread ? 1 : settings->compile_threads;
    tern_choose_target(&device->chip, settings->target);
    tern_log(&settings->log, TERN_SAY_INFO, "using %s:%d, %s, with target %s",
             device->backend->name, device->index, device->chip.name,
             device->chip.limits.target->name);
    /* A pack has the kernels of the planners' own choices. */
    if (!device->kernels.pack.folder)
        device->tuning = tern_read_tuning(&device->kernels.cache, device->backend->name,
                                          &device->chip, &settings->log);
    return TERN_OK;
}

tern_status tern_device_around(const tern_backend *backend, int index, void *native,
                               const tern_settings *settings, tern_device **device) {
    tern_device *made = calloc(1, sizeof *made);
    if (!made) {
        backend->calls->close(native);
        return tern_no_host_memory();
    }
    made->references = 1;
    made->backend = backend;
    made->calls = backend->calls;
    made->native = native;
    made->index = index;
    tern_compiler *compiler = &made->kernels.compiler;
    made->retired.backend = compiler->backend = backend;
    made->retired.native = compiler->native = native;
    compiler->chip = &made->chip, compiler->setup = &made->setup;
    pthread_mutex_init(&made->retired.lock, NULL);
    pthread_mutex_init(&compiler->lock, NULL);
    pthread_cond_init(&compiler->has_changed, NULL);
    tern_status status = set_up(made, settings);
    if (status)
        tern_device_close(made);
    else
        *device = made;
    return status;
}

tern_device *tern_device_retain(tern_device *device) {
    atomic_fetch_add(&device->references, 1);
    return device;
}

void tern_device_close(tern_device *device) {
    if (!device || tern_is_forked() || atomic_fetch_sub(&device->references, 1) > 1) return;
    tern_free_retired(&device->retired, TERN_IF_SETTLED);
    tern_unload_kernels(&device->kernels);
    device->calls->close(device->native);
    pthread_mutex_destroy(&device->kernels.compiler.lock);
    pthread_cond_destroy(&device->kernels.compiler.has_changed);
    pthread_mutex_destroy(&device->retired.lock);
    free((char *)device->setup.library_path);
    free(device->kernels.cache.folder);
    free(device->kernels.pack.folder);
    free(device->tuning.choices);
    free(device);
}

#define COPY_TEXT(to, from) snprintf(to, sizeof(to), "%s", from)

tern_status tern_write_info(const tern_backend *backend, int index, const tern_chip *chip,
                            tern_device_info *info) {
    TERN_TRY(tern_check_size("info", info, sizeof *info));
    tern_device_info whole = {
        .size = info->size,
        .memory = chip->memory,
        .largest_buffer = chip->largest_buffer,
        .index = index,
        .units = chip->limits.units,
        .max_threads = chip->limits.max_threads,
        .shared_bytes = chip->limits.shared_bytes,
        .is_cpu = chip->is_cpu,
    };
    COPY_TEXT(whole.backend, backend->name);
    COPY_TEXT(whole.target, chip->limits.target->name);
    COPY_TEXT(whole.name, chip->name);
    COPY_TEXT(whole.driver, chip->driver);
    COPY_TEXT(whole.pci_id, chip->pci_id);
    memcpy(info, &whole, info->size);
    return TERN_OK;
}

tern_status tern_device_describe(const tern_device *device, tern_device_info *info) {
    TERN_ENTER_DEVICE(device);
    return tern_write_info(device->backend, device->index, &device->chip, info);
}

const char *tern_device_compiler(const tern_device *device) {
    const char *name = device ? device->kernels.last_compiler : NULL;
    return name ? name : "";
}

tern_status tern_device_native_opencl(const tern_device *device, void **context, void **device_id) {
    TERN_ENTER_DEVICE(device);
    TERN_REQUIRE(context && device_id, "context or device_id is NULL");
    TERN_REQUIRE(device->backend == &tern_opencl_backend,
                 "the device's backend is %s; expected opencl", device->backend->name);
    tern_opencl_handles(device->native, context, device_id);
    return TERN_OK;
}
