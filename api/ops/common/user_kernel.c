#include "api/core/args.h"
#include "api/ops/common/user_tiles.h"
#include "api/runtime/device.h"

#include <stdlib.h>
#include <string.h>
#include <tern/kernel.h>

/* What a tensor counts as, so that one limit holds on every target. Its checks take two more. */
enum { TENSOR_PLACES = 4, TENSOR_BYTES = 160, MOST_TENSORS = TERN_MAX_VALUE_BYTES / TENSOR_BYTES };
enum { MOST_PLACES = 64 };
_Static_assert(MOST_PLACES + 2 * MOST_TENSORS <= TERN_MAX_ARGUMENTS, "room for the checks");

struct tern_kernel {
    tern_device *device;
    const tern_loaded *loaded; /* owned by the device's table */
    int threads, shared_bytes;
    tern_user_tiling tiles; /* with no teams if it has none */
};

tern_status tern_kernel_create(tern_device *device, const tern_kernel_options *options,
                               tern_kernel **kernel) {
    TERN_ENTER_DEVICE(device);
    tern_kernel_options a = TERN_KERNEL_OPTIONS_INIT;
    TERN_TAKE_ARGS("options", options, a);
    TERN_REQUIRE(a.source && a.entry && kernel, "source, entry or kernel is NULL");
    size_t length = strspn(a.entry, TERN_NAME_CHARACTERS);
    TERN_REQUIRE(length && !a.entry[length], "entry is \"%.100s\"; expected a C name", a.entry);
    const tern_limits *limits = &device->chip.limits;
    tern_variant variant = {.entry = a.entry, .threads = a.threads, .shared_bytes = a.shared_bytes};
    tern_user_tiling tiles = {0};
    if (a.tiles) {
        TERN_REQUIRE(a.threads == ((tern_kernel_options)TERN_KERNEL_OPTIONS_INIT).threads &&
                         !a.shared_bytes,
                     "threads or shared_bytes is set, but tiles decides both");
        TERN_TRY(tern_fit_user_tiles(limits, a.tiles, &tiles, &variant));
        a.threads = variant.threads, a.shared_bytes = variant.shared_bytes;
    }
    TERN_REQUIRE(a.threads >= 1 && a.threads <= limits->max_threads,
                 "threads is %d; expected 1 to %d", a.threads, limits->max_threads);
    TERN_REQUIRE(a.shared_bytes >= 0 && a.shared_bytes <= limits->shared_bytes,
                 "shared_bytes is %d; expected 0 to %d", a.shared_bytes, limits->shared_bytes);

    const tern_loaded *loaded;
    TERN_TRY(tern_find_user_kernel(&device->kernels, &variant,
                                   &(tern_embedded_file){a.file ? a.file : a.entry, a.source},
                                   &loaded));
    tern_kernel *made = malloc(sizeof *made);
    if (!made) return tern_no_host_memory();
    *made = (tern_kernel){tern_device_retain(device), loaded, a.threads, a.shared_bytes, tiles};
    *kernel = made;
    return TERN_OK;
}

void tern_kernel_destroy(tern_kernel *kernel) {
    if (kernel) tern_device_close(kernel->device);
    free(kernel);
}

typedef struct {
    const tern_kernel *kernel;
    int64_t groups;
    const tern_argument *arguments;
    int count;
} user_launch;

static tern_status check_arguments(const tern_plan *plan, const tern_argument *arguments,
                                   int count) {
    TERN_REQUIRE(count >= 0 && count <= MOST_PLACES, "count is %d; expected 0 to %d", count,
                 MOST_PLACES);
    TERN_REQUIRE(arguments || !count, "arguments is NULL");
    size_t room = TERN_MAX_VALUE_BYTES;
    int places = 0;
    for (int i = 0; i < count; i++) {
        tern_argument a = arguments[i];
        TERN_REQUIRE(!!a.buffer + !!a.value + !!a.tensor <= 1 && !a.value == !a.value_size &&
                         (a.tensor || !(a.tile.rows | a.tile.columns)),
                     "argument %d is neither a buffer alone, a value with its size, nor a tensor",
                     i);
        TERN_REQUIRE(!(a.reserved[0] | a.reserved[1]), "argument %d's reserved is not zero", i);
        TERN_REQUIRE(!a.buffer || (a.buffer->device == plan->device && !a.buffer->memory.host),
                     "argument %d is not device memory of the stream's device", i);
        size_t size = a.tensor ? TENSOR_BYTES : a.value ? a.value_size : sizeof(void *);
        TERN_REQUIRE(size <= room, "the arguments take more than %d bytes", TERN_MAX_VALUE_BYTES);
        room -= size, places += a.tensor ? TENSOR_PLACES : 1;
    }
    TERN_REQUIRE(places <= MOST_PLACES, "the arguments count as %d; expected at most %d", places,
                 MOST_PLACES);
    return TERN_OK;
}

static tern_status plan_launch(tern_plan *plan, const void *args) {
    const user_launch *u = args;
    const tern_kernel *kernel = u->kernel;
    TERN_REQUIRE_GIVEN(kernel);
    TERN_REQUIRE(kernel->device == plan->device, "the kernel is of another device than the stream");
    TERN_REQUIRE(u->groups >= 0, "groups is %" PRId64 "; expected 0 or more", u->groups);
    TERN_TRY(check_arguments(plan, u->arguments, u->count));
    if (!u->groups) return TERN_OK;
    tern_tensor stacks[MOST_TENSORS], *stack = stacks;
    for (int i = 0; i < u->count; i++)
        if (u->arguments[i].tensor)
            TERN_TRY(tern_stack_user_tensor(plan, &kernel->tiles, i, &u->arguments[i], stack++));
    stack = stacks;

    tern_launch *launch = tern_add_launch(plan, NULL, kernel->threads, u->groups);
    if (!launch) return TERN_ERROR_OUT_OF_MEMORY;
    launch->kernel = kernel->loaded->native;
    launch->variant.shared_bytes = kernel->shared_bytes;
    const tern_signature *signature = &kernel->loaded->signature;
    for (const tern_argument *a = u->arguments; a < u->arguments + u->count; a++) {
        int first = launch->count;
        if (a->tensor)
            tern_pass_user_tensor(launch, &kernel->tiles, a->tile, stack++);
        else if (a->value)
            tern_pass_value(launch, a->value, a->value_size);
        else
            tern_pass_buffer(launch, a->buffer);
        for (int i = first; i < launch->count && i < signature->count; i++)
            TERN_REQUIRE(tern_argument_size(launch->arguments[i]) == signature->sizes[i],
                         "argument %d has %zu bytes where the kernel takes %u",
                         (int)(a - u->arguments), tern_argument_size(launch->arguments[i]),
                         signature->sizes[i]);
    }
    TERN_REQUIRE(signature->count < 0 || launch->count == signature->count,
                 "there are %d arguments, but the kernel takes %d", launch->count,
                 signature->count);
    return TERN_OK;
}

tern_status tern_kernel_launch(tern_stream *stream, tern_kernel *kernel, int64_t groups,
                               const tern_argument *arguments, int count) {
    return tern_run(__func__, stream, plan_launch,
                    &(user_launch){kernel, groups, arguments, count});
}
