#include <stdlib.h>
#include <tern/tern.h>

#include "bench/commands/commands.h"
#include "bench/workers/worker.h"

/* False if a variable is wrong; having no device is no fault. */
static bool print_devices(const char *backend) {
    int count = 0;
    tern_status status = tern_backend_count_devices(backend, NULL, &count);
    if (status) printf("%-9s none: %s\n", backend, tern_last_error());
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s:%d", backend, i);
        tern_device_info info = TERN_DEVICE_INFO_INIT;
        if (tern_backend_describe_device(backend, i, NULL, &info))
            printf("%-9s %s\n", name, tern_last_error());
        else
            printf("%-9s %s: %s, target %s, %d units, %.1f GiB, driver %s\n", name, info.name,
                   info.is_cpu ? "CPU" : "GPU", info.target, info.units,
                   (double)info.memory / (1 << 30), info.driver);
    }
    return status != TERN_ERROR_INVALID_ARGUMENT;
}

/* Each backend gets a process, for the reasons that a worker does. */
int command_devices(const options *o) {
    (void)o;
    int status = EXIT_SUCCESS;
    for (int i = 0; tern_backend_name(i); i++) {
        pid_t child = fork_cleanly();
        if (child == 0) exit(print_devices(tern_backend_name(i)) ? EXIT_SUCCESS : EXIT_FAILURE);
        const char *ending = child > 0 ? wait_for(child) : "cannot start a process";
        if (ending) {
            printf("%-9s failed to load: %s\n", tern_backend_name(i), ending);
            status = EXIT_FAILURE;
        }
    }
    return status;
}
