#include "bench/harness/context.h"

#define BUFFER(b) ((tern_argument){.buffer = (b)})
#define VALUE(v) ((tern_argument){.value = &(v), .value_size = sizeof(v)})

static const char source[] = {
#include "helpers.inc"
    0};

enum { FILL_NORMAL, FIND_NAN, GATHER, READ_RUNS, FIRST_COPY };

static const struct helper {
    const char *entry;
    int threads, items_per_thread;
} helpers[HELPER_COUNT] = {
    {"fill_normal", 256, 1}, {"find_nan", 256, 1}, {"gather", 256, 1}, {"read_runs", 256, 1},
    {"copy_1", 256, 1},      {"copy_2", 256, 2},   {"copy_4", 128, 4},
};

static tern_status launch(context *ctx, int which, int64_t items, const tern_argument *arguments,
                          int count) {
    const struct helper *helper = &helpers[which];
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.source = source;
    options.file = "helpers.tk";
    options.entry = helper->entry;
    options.threads =
        helper->threads < ctx->info.max_threads ? helper->threads : ctx->info.max_threads;
    if (!ctx->helpers[which]) {
        tern_status status = tern_kernel_create(ctx->device, &options, &ctx->helpers[which]);
        if (status) return status;
    }
    int64_t per_group = (int64_t)options.threads * helper->items_per_thread;
    int64_t groups = (items + per_group - 1) / per_group;
    return tern_kernel_launch(ctx->stream, ctx->helpers[which], groups, arguments, count);
}

tern_status context_open(context *ctx, tern_device *device) {
    *ctx = (context){.device = device, .info = TERN_DEVICE_INFO_INIT};
    tern_status status = tern_device_describe(device, &ctx->info);
    return status ? status : tern_stream_create(device, &ctx->stream);
}

void context_close(context *ctx) {
    tern_stream_destroy(ctx->stream);
    for (int i = 0; i < HELPER_COUNT; i++) tern_kernel_destroy(ctx->helpers[i]);
}

int64_t count_elements(const tern_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) count *= tensor->shape[axis];
    return count;
}

tern_status context_fill_normal(context *ctx, const tern_tensor *tensor, uint32_t seed,
                                float deviation) {
    int64_t count = count_elements(tensor);
    int32_t dtype = tensor->dtype;
    tern_argument arguments[] = {BUFFER(tensor->buffer), VALUE(count), VALUE(dtype), VALUE(seed),
                                 VALUE(deviation)};
    return launch(ctx, FILL_NORMAL, count, arguments, COUNT_OF(arguments));
}

tern_status context_find_nan(context *ctx, const tern_tensor *tensor, int64_t *index) {
    static const int64_t none = -1;
    tern_buffer *found = NULL;
    tern_status status = tern_buffer_create(ctx->device, sizeof none, &found);
    int64_t count = count_elements(tensor);
    int32_t dtype = tensor->dtype;
    tern_argument arguments[] = {BUFFER(tensor->buffer), VALUE(count), VALUE(dtype), BUFFER(found)};
    if (!status) status = tern_upload(ctx->stream, found, 0, &none, sizeof none);
    if (!status) status = launch(ctx, FIND_NAN, count, arguments, COUNT_OF(arguments));
    if (!status) status = tern_download(ctx->stream, index, found, 0, sizeof *index);
    if (!status) status = tern_stream_wait(ctx->stream);
    tern_buffer_destroy(found);
    return status;
}

tern_status context_gather(context *ctx, tern_buffer *to, const tern_tensor *columns) {
    int64_t size = (int64_t)tern_dtype_size(columns->dtype), count = count_elements(columns) * size;
    int64_t piece = columns->shape[1] * size, pitch = columns->strides[0] * size;
    tern_argument arguments[] = {BUFFER(to),   BUFFER(columns->buffer),
                                 VALUE(count), VALUE(columns->offset),
                                 VALUE(piece), VALUE(pitch)};
    return launch(ctx, GATHER, count, arguments, COUNT_OF(arguments));
}

tern_status context_read(context *ctx, tern_buffer *from) {
    int64_t runs = (int64_t)(tern_buffer_size(from) / RUN_BYTES);
    tern_argument arguments[] = {BUFFER(from), VALUE(runs)};
    return launch(ctx, READ_RUNS, runs, arguments, COUNT_OF(arguments));
}

tern_status context_copy(context *ctx, int shape, tern_buffer *to, tern_buffer *from) {
    int64_t runs = (int64_t)(tern_buffer_size(from) / RUN_BYTES);
    tern_argument arguments[] = {BUFFER(to), BUFFER(from), VALUE(runs)};
    return launch(ctx, FIRST_COPY + shape, runs, arguments, COUNT_OF(arguments));
}
