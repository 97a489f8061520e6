/* A plain OpenCL program lends Tern its context, queue and memory for one op. The queue keeps the
 * order, so nothing waits between its own work and Tern's. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <tern/tern.h>

enum { WIDTH = 4 };

static const char *source =
    "kernel void logits(global float *x) { x[get_global_id(0)] = log(get_global_id(0) + 1.0f); }";

static void check_opencl(cl_int error, const char *what) {
    if (!error) return;
    fprintf(stderr, "OpenCL error %d while %s\n", error, what);
    exit(EXIT_FAILURE);
}

static void check_tern(tern_status status) {
    if (!status) return;
    fprintf(stderr, "%s\n", tern_last_error());
    exit(EXIT_FAILURE);
}

int main(void) {
    cl_platform_id platform;
    cl_device_id id;
    cl_int error;
    check_opencl(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check_opencl(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, NULL), "finding a device");
    cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, &error);
    check_opencl(error, "making a context");
    cl_command_queue queue = clCreateCommandQueue(context, id, 0, &error);
    check_opencl(error, "making a queue");
    float row[WIDTH];
    cl_mem memory = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof row, NULL, &error);
    check_opencl(error, "allocating");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    check_opencl(error ? error : clBuildProgram(program, 1, &id, "", NULL, NULL), "compiling");
    cl_kernel logits = clCreateKernel(program, "logits", &error);
    check_opencl(error ? error : clSetKernelArg(logits, 0, sizeof memory, &memory), "binding");

    tern_device *device;
    tern_stream *stream;
    tern_buffer *buffer;
    tern_tensor x;
    check_tern(tern_device_wrap_opencl(context, id, NULL, &device));
    check_tern(tern_stream_wrap(device, queue, &stream));
    check_tern(tern_buffer_wrap(device, memory, sizeof row, &buffer));
    check_tern(tern_tensor_dense(buffer, 0, TERN_F32, 1, (int64_t[]){WIDTH}, &x));
    tern_softmax_args softmax = TERN_SOFTMAX_ARGS_INIT;
    softmax.x = softmax.out = &x;

    size_t items = WIDTH;
    check_opencl(clEnqueueNDRangeKernel(queue, logits, 1, NULL, &items, NULL, 0, NULL, NULL),
                 "launching");
    check_tern(tern_softmax(stream, &softmax));
    check_opencl(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, sizeof row, row, 0, NULL, NULL),
                 "reading");
    printf("softmax: %.3f %.3f %.3f %.3f\n", row[0], row[1], row[2], row[3]);

    /* The wrappers go first: what they wrap must outlive them. */
    tern_buffer_destroy(buffer);
    tern_stream_destroy(stream);
    tern_device_close(device);
    clReleaseKernel(logits);
    clReleaseProgram(program);
    clReleaseMemObject(memory);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return EXIT_SUCCESS;
}
