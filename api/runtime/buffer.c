#include "api/runtime/buffer.h"

#include "api/core/tensor.h"
#include "api/runtime/device.h"

#include <stdlib.h>
#include <tern/interop.h>

/* Takes over the memory, even if it fails. */
static tern_status buffer_around(tern_device *device, tern_memory memory, size_t size,
                                 bool is_wrapped, tern_buffer **buffer) {
    tern_buffer *made = malloc(sizeof *made);
    if (!made) {
        tern_release_memory(&device->retired, memory, is_wrapped);
        return tern_no_host_memory();
    }
    const tern_backend *backend = device->backend;
    tern_place place = backend->has_pointers ? (tern_place){.offset = (uintptr_t)memory.handle}
                       : is_wrapped && backend->locate ? backend->locate(memory.handle)
                                                       : (tern_place){.handle = memory.handle};
    *made = (tern_buffer){
        .device = tern_device_retain(device),
        .memory = memory,
        .size = size,
        .space = place.handle,
        .address = place.offset,
        .references = 1,
        .is_wrapped = is_wrapped,
    };
    *buffer = made;
    return TERN_OK;
}

/* Tries `*size` bytes, then waits for retired buffers, and tries that and then `least`. */
static tern_result find_room(tern_device *device, size_t least, size_t *size, bool pinned,
                             tern_memory *memory) {
    const size_t tries[] = {*size, *size, least};
    tern_result result = TERN_RESULT_NO_MEMORY;
    for (int i = 0; i < 2 + (least < tries[0]) && result == TERN_RESULT_NO_MEMORY; i++) {
        tern_free_retired(&device->retired, i ? TERN_AFTER_WAITING : TERN_AFTER_POLLING);
        *size = tries[i];
        /* Drivers refuse zero. */
        result = device->calls->allocate(device->native, *size ? *size : 1, pinned, memory);
    }
    return result;
}

static tern_status allocate(tern_device *device, size_t least, size_t size, bool pinned,
                            tern_buffer **buffer) {
    TERN_REQUIRE_GIVEN(buffer);
    if (least > device->chip.largest_buffer)
        return tern_fail(TERN_ERROR_OUT_OF_MEMORY,
                         "size is %zu bytes, but the largest buffer on %s is %" PRIu64, least,
                         device->chip.name, device->chip.largest_buffer);
    if (size > device->chip.largest_buffer) size = least;
    tern_memory memory;
    tern_result result = find_room(device, least, &size, pinned, &memory);
    if (result == TERN_RESULT_NO_MEMORY)
        return tern_fail(TERN_ERROR_OUT_OF_MEMORY, "no room for %zu bytes: %s", size,
                         tern_result_message());
    TERN_TRY(tern_from_backend(result));
    return buffer_around(device, memory, size, false, buffer);
}

tern_status tern_buffer_allocate(tern_device *device, size_t size, bool pinned,
                                 tern_buffer **buffer) {
    return allocate(device, size, size, pinned, buffer);
}

tern_status tern_buffer_allocate_up_to(tern_device *device, size_t least, size_t most,
                                       tern_buffer **buffer) {
    return allocate(device, least, most, false, buffer);
}

tern_status tern_buffer_create(tern_device *device, size_t size, tern_buffer **buffer) {
    TERN_ENTER_DEVICE(device);
    return tern_buffer_allocate(device, size, false, buffer);
}

tern_status tern_buffer_create_pinned(tern_device *device, size_t size, tern_buffer **buffer) {
    TERN_ENTER_DEVICE(device);
    return tern_buffer_allocate(device, size, true, buffer);
}

tern_status tern_tensor_create(tern_device *device, tern_dtype dtype, int rank,
                               const int64_t *shape, tern_tensor *tensor) {
    TERN_ENTER_DEVICE(device);
    TERN_REQUIRE_GIVEN(tensor);
    TERN_REQUIRE(tern_dtype_size(dtype), "dtype is %d; expected a tern_dtype", (int)dtype);
    TERN_TRY(tern_check_shape("the tensor", rank, shape));
    tern_tensor dense = tern_dense(NULL, 0, dtype, rank, shape);
    TERN_TRY(tern_buffer_allocate(
        device, (size_t)tern_element_count(&dense) * tern_dtype_size(dtype), false, &dense.buffer));
    *tensor = dense;
    return TERN_OK;
}

tern_status tern_buffer_adopt(tern_device *device, void *native, size_t size,
                              tern_buffer **buffer) {
    TERN_REQUIRE_GIVEN(buffer);
    TERN_REQUIRE(native || (!size && device->backend->has_pointers), "the memory to wrap is NULL");
    TERN_REQUIRE(size < (size_t)1 << 56, "size is %zu; expected less than 2^56", size);
    TERN_TRY(tern_from_backend(device->backend->adopt(device->native, native, size)));
    return buffer_around(device, (tern_memory){native, NULL}, size, true, buffer);
}

tern_status tern_buffer_wrap(tern_device *device, void *native, size_t size, tern_buffer **buffer) {
    TERN_ENTER_DEVICE(device);
    return tern_buffer_adopt(device, native, size, buffer);
}

tern_buffer *tern_buffer_retain(tern_buffer *buffer) {
    atomic_fetch_add(&buffer->references, 1);
    return buffer;
}

void tern_buffer_destroy(tern_buffer *buffer) {
    if (!buffer || tern_is_forked() || atomic_fetch_sub(&buffer->references, 1) > 1) return;
    tern_device *device = buffer->device;
    /* A plain wrapper of a pointer holds nothing that work in flight could miss. */
    if (buffer->is_wrapped && !buffer->give_back)
        tern_free_now(&device->retired, buffer);
    else
        tern_retire(&device->retired, buffer);
    tern_device_close(device);
}

size_t tern_buffer_size(const tern_buffer *buffer) { return buffer ? buffer->size : 0; }
void *tern_buffer_host(const tern_buffer *buffer) { return buffer ? buffer->memory.host : NULL; }
void *tern_buffer_native(const tern_buffer *buffer) {
    return buffer ? buffer->memory.handle : NULL;
}
