/* Memory, queues and events on an open OpenCL device. */
#include "backends/opencl/opencl.h"

#include <stdatomic.h>
#include <stdlib.h>

/* OpenCL can't say whether a queue is idle. So commands are counted, and a poll puts a marker
 * behind any that are new. */
typedef struct {
    cl_command_queue queue;
    atomic_uint_fast64_t enqueued, finished;
    pthread_mutex_t poll_lock; /* guards the rest */
    uint64_t marked;
    cl_event marker;
} opencl_stream;

static void close_device(void *device) {
    tern_opencl_device *opened = device;
    tern_cl.queue_release(opened->own_queue);
    tern_cl.context_release(opened->context);
    free(opened);
}

static tern_result allocate(void *device, size_t size, bool pinned, tern_memory *memory) {
    const tern_opencl_device *on = device;
    cl_int code;
    cl_ulong flags = CL_MEM_READ_WRITE | (pinned ? CL_MEM_ALLOC_HOST_PTR : 0);
    *memory = (tern_memory){tern_cl.buffer_create(on->context, flags, size, NULL, &code), NULL};
    if (!code && pinned) {
        memory->host =
            tern_cl.buffer_map(on->own_queue, memory->handle, true, CL_MAP_READ | CL_MAP_WRITE, 0,
                               size, 0, NULL, NULL, &code);
        if (code) tern_cl.buffer_release(memory->handle);
    }
    tern_result result = tern_opencl_check(code, "allocate memory");
    /* From other calls that code may mean a kernel's fault. */
    return code == CL_OUT_OF_RESOURCES ? TERN_RESULT_NO_MEMORY : result;
}

static void release(void *device, tern_memory memory) {
    const tern_opencl_device *on = device;
    if (memory.host) {
        tern_cl.buffer_unmap(on->own_queue, memory.handle, memory.host, 0, NULL, NULL);
        tern_cl.finish(on->own_queue);
    }
    tern_cl.buffer_release(memory.handle);
}

/* Takes over one reference to the queue. */
static tern_result stream_around(cl_command_queue queue, void **stream) {
    opencl_stream *made = calloc(1, sizeof *made);
    if (!made) {
        tern_cl.queue_release(queue);
        return tern_result_no_host_memory();
    }
    made->queue = queue;
    pthread_mutex_init(&made->poll_lock, NULL);
    *stream = made;
    return TERN_RESULT_OK;
}

static tern_result stream_create(void *device, void **stream) {
    const tern_opencl_device *on = device;
    cl_int code;
    cl_command_queue queue =
        tern_cl.queue_create(on->context, on->id, CL_QUEUE_PROFILING_ENABLE, &code);
    TERN_TRY(tern_opencl_check(code, "create a queue"));
    return stream_around(queue, stream);
}

static tern_result stream_adopt(void *device, void *queue, void **stream) {
    const tern_opencl_device *on = device;
    cl_context context = NULL;
    cl_device_id id = NULL;
    cl_ulong properties = 0;
    cl_int code = tern_cl.queue_info(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    if (!code) code = tern_cl.queue_info(queue, CL_QUEUE_DEVICE, sizeof id, &id, NULL);
    if (!code)
        code = tern_cl.queue_info(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    if (code != CL_INVALID_COMMAND_QUEUE) TERN_TRY(tern_opencl_check(code, "examine the queue"));
    if (context != on->context || id != on->id)
        return tern_result_fail(TERN_RESULT_INVALID,
                                "the queue is not for the device and its context");
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return tern_result_fail(TERN_RESULT_INVALID,
                                "the queue runs out of order; expected one in order");
    TERN_TRY(tern_opencl_check(tern_cl.queue_retain(queue), "keep the queue"));
    return stream_around(queue, stream);
}

/* Mesa 22's clFinish waits only for what hasn't been flushed, so it gets something that hasn't. */
static cl_int finish(cl_command_queue queue) {
    cl_int code = tern_cl.barrier(queue, 0, NULL, NULL), finished = tern_cl.finish(queue);
    return code ? code : finished;
}

static void stream_destroy(void *device, void *stream, bool adopted) {
    (void)device, (void)adopted;
    opencl_stream *s = stream;
    /* In case the runtime's wait failed. Releasing a queue doesn't wait, and pinned memory is
     * freed even if a copy still uses its address. */
    finish(s->queue);
    if (s->marker) tern_cl.event_release(s->marker);
    tern_cl.queue_release(s->queue);
    pthread_mutex_destroy(&s->poll_lock);
    free(s);
}

static void *stream_native(void *stream) { return ((opencl_stream *)stream)->queue; }

static tern_result enqueued(opencl_stream *stream, cl_int code, const char *action) {
    stream->enqueued++;
    return tern_opencl_check(code, action);
}

static tern_result stream_wait(void *device, void *stream) {
    (void)device;
    opencl_stream *s = stream;
    uint64_t before = s->enqueued;
    TERN_TRY(tern_opencl_check(finish(s->queue), "finish the stream's work"));
    s->finished = before;
    return TERN_RESULT_OK;
}

static bool stream_is_captured(void *device, void *stream) {
    (void)device, (void)stream;
    return false;
}

/* An event of ours is a place for the cl_event of its latest marker. */
static tern_result event_create(void *device, void **event) {
    (void)device;
    *event = calloc(1, sizeof(cl_event));
    return *event ? TERN_RESULT_OK : tern_result_no_host_memory();
}

static void event_destroy(void *device, void *event) {
    (void)device;
    if (*(cl_event *)event) tern_cl.event_release(*(cl_event *)event);
    free(event);
}

static tern_result event_record(void *device, void *event, void *stream) {
    (void)device;
    cl_event *latest = event, marker;
    cl_command_queue queue = stream_native(stream);
    TERN_TRY(tern_opencl_check(tern_cl.marker(queue, 0, NULL, &marker), "record an event"));
    if (*latest) tern_cl.event_release(*latest);
    *latest = marker;
    /* Without a flush, polling or waiting from another queue may never end. */
    return tern_opencl_check(tern_cl.flush(queue), "flush a queue");
}

static tern_result event_precede(void *device, void *event, void *stream) {
    (void)device;
    return enqueued(stream, tern_cl.barrier(stream_native(stream), 1, event, NULL),
                    "make a stream wait");
}

static tern_result event_wait(void *device, void *event) {
    (void)device;
    return tern_opencl_check(tern_cl.event_wait(1, event), "wait for an event");
}

static tern_result event_poll(void *device, void *event, bool *done) {
    (void)device;
    cl_int status = CL_COMPLETE, code = 0;
    if (*(cl_event *)event)
        code = tern_cl.event_info(*(cl_event *)event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                  sizeof status, &status, NULL);
    *done = !code && status == CL_COMPLETE;
    return tern_opencl_check(status < 0 ? status : code, "poll");
}

static tern_result stream_poll(void *device, void *stream, bool *idle) {
    opencl_stream *s = stream;
    uint64_t count = s->enqueued;
    *idle = s->finished == count;
    if (*idle) return TERN_RESULT_OK;
    pthread_mutex_lock(&s->poll_lock);
    tern_result result = s->marked < count ? event_record(device, &s->marker, s) : TERN_RESULT_OK;
    if (!result && s->marked < count) s->marked = count;
    if (!result) result = event_poll(device, &s->marker, idle);
    pthread_mutex_unlock(&s->poll_lock);
    return result;
}

static tern_result event_elapsed(void *device, void *start, void *end, double *seconds) {
    (void)device;
    cl_ulong from = 0, to = 0;
    cl_int code =
        tern_cl.event_time(*(cl_event *)start, CL_PROFILING_COMMAND_END, sizeof from, &from, NULL);
    if (!code)
        code = tern_cl.event_time(*(cl_event *)end, CL_PROFILING_COMMAND_END, sizeof to, &to, NULL);
    if (code == CL_PROFILING_INFO_NOT_AVAILABLE)
        return tern_result_fail(TERN_RESULT_INVALID,
                                "timing needs a queue with CL_QUEUE_PROFILING_ENABLE");
    *seconds = (double)(int64_t)(to - from) * 1e-9;
    return tern_opencl_check(code, "time two events");
}

static tern_result launch(void *device, void *stream, tern_invocation *d) {
    (void)device;
    tern_opencl_kernel *kernel = d->kernel;
    size_t local = (size_t)d->threads, global = (size_t)d->groups * local;
    /* A driver would keep a missing argument from the launch before. */
    if (d->count != (int)kernel->parameter_count)
        return tern_result_fail(TERN_RESULT_INVALID,
                                "there are %d arguments, but the kernel takes %u", d->count,
                                kernel->parameter_count);
    cl_int code = 0;
    int set = 0;
    pthread_mutex_lock(&kernel->lock);
    for (; set < d->count && !code; set++)
        code = tern_cl.kernel_set(kernel->kernel, (cl_uint)set, d->sizes[set], d->values[set]);
    if (!code)
        code = tern_cl.launch(stream_native(stream), kernel->kernel, 1, NULL, &global, &local, 0,
                              NULL, NULL);
    pthread_mutex_unlock(&kernel->lock);
    if (code == CL_INVALID_ARG_SIZE)
        return tern_result_fail(TERN_RESULT_INVALID,
                                "argument %d has %zu bytes where the kernel takes another size",
                                set - 1, d->sizes[set - 1]);
    return enqueued(stream, code, "launch a kernel");
}

static cl_int enqueue_copy(cl_command_queue queue, bool blocks, tern_place to, tern_place from,
                           size_t size) {
    if (!to.handle)
        return tern_cl.buffer_read(queue, from.handle, blocks, from.offset, size, to.host, 0, NULL,
                                   NULL);
    if (!from.handle)
        return tern_cl.buffer_write(queue, to.handle, blocks, to.offset, size, from.host, 0, NULL,
                                    NULL);
    return tern_cl.buffer_copy(queue, from.handle, to.handle, from.offset, to.offset, size, 0, NULL,
                               NULL);
}

static tern_result copy(void *device, void *stream, tern_place to, tern_place from, size_t size) {
    (void)device;
    return enqueued(stream, enqueue_copy(stream_native(stream), false, to, from, size), "copy");
}

static tern_result copy_now(void *device, tern_place to, tern_place from, size_t size) {
    cl_command_queue queue = ((tern_opencl_device *)device)->own_queue;
    cl_int code = enqueue_copy(queue, true, to, from, size);
    return tern_opencl_check(code ? code : tern_cl.finish(queue), "copy");
}

const tern_device_calls tern_opencl_calls = {
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .stream_create = stream_create,
    .stream_adopt = stream_adopt,
    .stream_destroy = stream_destroy,
    .stream_native = stream_native,
    .stream_wait = stream_wait,
    .stream_poll = stream_poll,
    .stream_is_captured = stream_is_captured,
    .event_create = event_create,
    .event_destroy = event_destroy,
    .event_record = event_record,
    .event_precede = event_precede,
    .event_wait = event_wait,
    .event_poll = event_poll,
    .event_elapsed = event_elapsed,
    .load = tern_opencl_load,
    .unload = tern_opencl_unload,
    .launch = launch,
    .copy = copy,
    .copy_now = copy_now,
};
