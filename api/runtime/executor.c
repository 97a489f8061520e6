#include "api/runtime/executor.h"

bool tern_plan_can_fault(const tern_plan *plan) {
    for (const tern_step *step = plan->steps; step < plan->steps + plan->count; step++)
        for (int i = 0; !step->is_copy && i < step->launch.count; i++)
            if (step->launch.arguments[i].buffer == &tern_faults_buffer) return true;
    return false;
}

static tern_place place_of(tern_copy_end end) {
    return (tern_place){end.host ? NULL : end.buffer->memory.handle, end.offset, end.host};
}

static tern_status issue_launch(tern_device *device, void *stream, const tern_launch *launch,
                                tern_buffer *scratch, tern_buffer *faults, bool is_settled) {
    static void *null_handle;
    tern_invocation d;
    tern_tensor_map maps[TERN_MAX_ARGUMENTS];
    d.kernel = launch->kernel;
    d.groups = launch->groups;
    d.threads = launch->variant.threads;
    d.shared_bytes = launch->variant.shared_bytes;
    d.starts_early = launch->variant.entry && device->chip.limits.target->overlaps_launches;
    d.count = launch->count;
    for (int i = 0; i < launch->count; i++) {
        tern_buffer *buffer = launch->arguments[i].buffer;
        if (buffer == &tern_scratch_buffer) buffer = scratch;
        if (buffer == &tern_faults_buffer) buffer = faults;
        if (buffer == &tern_settled_buffer)
            buffer = is_settled ? launch->arguments[0].buffer : NULL;
        int size = launch->arguments[i].size;
        d.values[i] = size     ? (void *)(launch->values + launch->arguments[i].at)
                      : buffer ? &buffer->memory.handle
                               : &null_handle;
        d.sizes[i] = tern_argument_size(launch->arguments[i]);
        if (size && buffer) {
            TERN_TRY(TERN_CALL(device, encode_map, buffer->memory.handle, d.values[i], &maps[i]));
            d.values[i] = &maps[i];
        }
    }
    return TERN_CALL(device, launch, stream, &d);
}

tern_status tern_issue_step(tern_device *device, void *stream, const tern_step *step,
                            tern_buffer *scratch, tern_buffer *faults, bool is_settled) {
    return step->is_copy ? TERN_CALL(device, copy, stream, place_of(step->copy.to),
                                     place_of(step->copy.from), step->copy.size)
                         : issue_launch(device, stream, &step->launch, scratch, faults, is_settled);
}

/* Any other status would tell the caller that nothing was written, and that it may try again. */
tern_status tern_issue(tern_device *device, void *stream, const tern_plan *plan,
                       tern_buffer *scratch, tern_buffer *faults) {
    for (int i = 0; i < plan->count; i++) {
        tern_status status =
            tern_issue_step(device, stream, &plan->steps[i], scratch, faults, false);
        if (status && i)
            return tern_fail(TERN_ERROR_BACKEND,
                             "%s; %d of the call's %d steps were already enqueued",
                             tern_result_message(), i, plan->count);
        TERN_TRY(status);
    }
    return TERN_OK;
}

static tern_status check_launch(const tern_launch *launch) {
    TERN_REQUIRE(launch->groups <= INT32_MAX,
                 "the work needs %" PRId64 " groups; a launch has fewer than 2^31", launch->groups);
    TERN_REQUIRE(launch->count <= TERN_MAX_ARGUMENTS &&
                     launch->value_bytes <= (int)sizeof launch->values,
                 "a launch has no room for %d arguments with %d bytes of values", launch->count,
                 launch->value_bytes);
    return tern_check_variant(&launch->variant);
}

/* Gives each launch its kernel, if that is loaded. False if any isn't. */
static bool find_kernels(tern_device *device, tern_plan *plan) {
    bool has_all = true;
    for (tern_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->is_copy || step->launch.kernel) continue;
        const tern_loaded *found = tern_find_kernel(&device->kernels, &step->launch.variant);
        if (found) step->launch.kernel = found->native;
        has_all &= found != NULL;
    }
    return has_all;
}

/* All kernels are loaded before any is launched, so that a refused call writes nothing. */
static tern_status order_kernels(tern_stream *stream, tern_plan *plan) {
    tern_kernel_table *table = &stream->device->kernels;
    tern_status status = TERN_OK;
    for (tern_step *step = plan->steps; step < plan->steps + plan->count && !status; step++)
        if (!step->is_copy && !step->launch.kernel)
            status = tern_order_kernel(table, &step->launch.variant, &stream->orders);
    if (stream->is_preparing) return tern_start_orders(table, &stream->orders), status;
    tern_status compiled = tern_await_orders(table, &stream->orders);
    find_kernels(stream->device, plan);
    return compiled ? compiled : status;
}

/* With room to spare if there is any, so that slowly growing lengths don't allocate at each step.
 */
static tern_status grow_scratch(tern_stream *stream, size_t bytes) {
    tern_buffer_destroy(stream->scratch);
    stream->scratch = NULL;
    return tern_buffer_allocate_up_to(stream->device, bytes, bytes + bytes / 8, &stream->scratch);
}

static tern_status provide_scratch(tern_stream *stream, size_t bytes, tern_buffer **scratch) {
    tern_device *device = stream->device;
    *scratch = stream->given_scratch;
    if (*scratch) {
        TERN_REQUIRE(bytes <= (*scratch)->size || stream->is_preparing,
                     "the call needs %zu bytes of scratch, but the stream was given %zu", bytes,
                     (*scratch)->size);
        return TERN_OK;
    }
    /* The caller's graph would keep the address, and our scratch moves when it grows. */
    TERN_REQUIRE(stream->is_preparing ||
                     !device->calls->stream_is_captured(device->native, stream->native),
                 "the call needs %zu bytes of scratch while the stream is being captured; give it "
                 "some with tern_stream_set_scratch or tern_stream_set_scratch_allocator",
                 bytes);
    if (bytes > tern_buffer_size(stream->scratch)) TERN_TRY(grow_scratch(stream, bytes));
    *scratch = stream->scratch;
    return TERN_OK;
}

/* The callbacks may make calls of their own, which would leave their name on our messages. */
static tern_status issue_with_borrowed_scratch(tern_stream *stream, const tern_plan *plan) {
    tern_device *device = stream->device;
    const char *call = tern_current_call();
    void *memory = stream->allocator.allocate(stream->allocator.context, plan->scratch_bytes);
    (void)tern_enter(call, &device->setup.log);
    if (!memory)
        return tern_fail(TERN_ERROR_OUT_OF_MEMORY, "the allocator has no %zu bytes for scratch",
                         plan->scratch_bytes);
    tern_status status =
        device->backend->has_pointers && (uintptr_t)memory % 256
            ? tern_invalid("the allocator's scratch starts at %p; expected a multiple of 256",
                           memory)
            : tern_check_scratch(device, memory);
    if (!status)
        status = tern_issue(device, stream->native, plan, &(tern_buffer){.memory.handle = memory},
                            stream->watched.own);
    if (stream->allocator.release) stream->allocator.release(stream->allocator.context, memory);
    return status;
}

tern_status tern_execute(tern_stream *stream, tern_plan *plan) {
    tern_device *device = stream->device;
    for (int i = 0; i < plan->count; i++)
        if (!plan->steps[i].is_copy) TERN_TRY(check_launch(&plan->steps[i].launch));
    if (!find_kernels(device, plan)) TERN_TRY(order_kernels(stream, plan));
    if (stream->recording) return tern_record(stream->recording, plan);

    size_t bytes = plan->scratch_bytes;
    bool borrows = bytes && stream->allocator.allocate && !stream->given_scratch;
    tern_buffer *scratch = NULL;
    if (bytes > stream->scratch_needed) stream->scratch_needed = bytes;
    if (bytes && !borrows) TERN_TRY(provide_scratch(stream, bytes, &scratch));
    if (tern_plan_can_fault(plan)) {
        if (!stream->watched.own) TERN_TRY(tern_create_faults(device, &stream->watched.own));
        TERN_TRY(tern_watch_faults(&stream->watched, stream->watched.own));
    }
    if (stream->is_preparing) return TERN_OK;
    return borrows ? issue_with_borrowed_scratch(stream, plan)
                   : tern_issue(device, stream->native, plan, scratch, stream->watched.own);
}
