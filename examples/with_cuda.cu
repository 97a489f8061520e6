/* A plain CUDA program lends Tern its stream and memory for one op. Both work in the device's
 * primary context, and the stream keeps the order, so nothing waits between their kernels. */
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <tern/tern.h>

enum { WIDTH = 4 };

__global__ void logits(float *x) { x[threadIdx.x] = logf(threadIdx.x + 1.0f); }
__global__ void to_percent(float *x) { x[threadIdx.x] *= 100; }

static void check(cudaError_t error) {
    if (!error) return;
    fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
    exit(EXIT_FAILURE);
}

static void check(tern_status status) {
    if (!status) return;
    fprintf(stderr, "%s\n", tern_last_error());
    exit(EXIT_FAILURE);
}

int main() {
    float row[WIDTH], *memory;
    cudaStream_t queue;
    check(cudaMalloc(&memory, sizeof row));
    check(cudaStreamCreate(&queue));

    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.backend = "cuda:0"; /* the number that cudaSetDevice takes */
    tern_device *device;
    tern_stream *stream;
    tern_buffer *buffer;
    tern_tensor x;
    const int64_t shape[] = {WIDTH};
    check(tern_device_open(&options, &device));
    check(tern_stream_wrap(device, queue, &stream));
    check(tern_buffer_wrap(device, memory, sizeof row, &buffer));
    check(tern_tensor_dense(buffer, 0, TERN_F32, 1, shape, &x));
    tern_softmax_args softmax = TERN_SOFTMAX_ARGS_INIT;
    softmax.x = softmax.out = &x;

    logits<<<1, WIDTH, 0, queue>>>(memory);
    check(tern_softmax(stream, &softmax));
    to_percent<<<1, WIDTH, 0, queue>>>(memory);
    check(cudaGetLastError());
    check(cudaMemcpyAsync(row, memory, sizeof row, cudaMemcpyDeviceToHost, queue));
    check(cudaStreamSynchronize(queue));
    printf("softmax: %.1f%% %.1f%% %.1f%% %.1f%%\n", row[0], row[1], row[2], row[3]);

    /* The wrappers go first: what they wrap must outlive them. */
    tern_buffer_destroy(buffer);
    tern_stream_destroy(stream);
    tern_device_close(device);
    check(cudaStreamDestroy(queue));
    check(cudaFree(memory));
    return EXIT_SUCCESS;
}
