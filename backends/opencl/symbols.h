/* What we use of OpenCL 1.2. See backends/library.h. */
#ifndef TERN_BACKENDS_OPENCL_SYMBOLS_H
#define TERN_BACKENDS_OPENCL_SYMBOLS_H

/* clang-format off */
#define TERN_OPENCL_TYPES(X) \
    X(cl_int, int32_t) \
    X(cl_uint, uint32_t) \
    X(cl_ulong, uint64_t) \
    X(cl_context_properties, intptr_t) \
    X(cl_platform_id, void *) \
    X(cl_device_id, void *) \
    X(cl_context, void *) \
    X(cl_command_queue, void *) \
    X(cl_mem, void *) \
    X(cl_program, void *) \
    X(cl_kernel, void *) \
    X(cl_event, void *)

#define TERN_OPENCL_CONSTANTS(X) \
    X(CL_DEVICE_NOT_FOUND, -1) \
    X(CL_COMPILER_NOT_AVAILABLE, -3) \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
    X(CL_OUT_OF_RESOURCES, -5) \
    X(CL_OUT_OF_HOST_MEMORY, -6) \
    X(CL_PROFILING_INFO_NOT_AVAILABLE, -7) \
    X(CL_INVALID_COMMAND_QUEUE, -36) \
    X(CL_INVALID_MEM_OBJECT, -38) \
    X(CL_INVALID_KERNEL_NAME, -46) \
    X(CL_INVALID_ARG_SIZE, -51) \
    X(CL_PLATFORM_NOT_FOUND_KHR, -1001) \
    X(CL_COMPLETE, 0) \
    X(CL_DEVICE_TYPE_CPU, 2) \
    X(CL_DEVICE_TYPE_GPU, 4) \
    X(CL_DEVICE_TYPE_ACCELERATOR, 8) \
    X(CL_DEVICE_TYPE, 0x1000) \
    X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
    X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
    X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F) \
    X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023) \
    X(CL_DEVICE_NAME, 0x102B) \
    X(CL_DRIVER_VERSION, 0x102D) \
    X(CL_DEVICE_VERSION, 0x102F) \
    X(CL_DEVICE_EXTENSIONS, 0x1030) \
    X(CL_DEVICE_HALF_FP_CONFIG, 0x1033) \
    X(CL_FP_DENORM, 1) \
    X(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 0x4000) \
    X(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, 0x4001) \
    X(CL_DEVICE_PCI_BUS_INFO_KHR, 0x410F) \
    X(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1) \
    X(CL_QUEUE_PROFILING_ENABLE, 2) \
    X(CL_QUEUE_CONTEXT, 0x1090) \
    X(CL_QUEUE_DEVICE, 0x1091) \
    X(CL_QUEUE_PROPERTIES, 0x1093) \
    X(CL_MEM_READ_WRITE, 1) \
    X(CL_MEM_ALLOC_HOST_PTR, 16) \
    X(CL_MEM_SIZE, 0x1102) \
    X(CL_MEM_CONTEXT, 0x1106) \
    X(CL_MEM_ASSOCIATED_MEMOBJECT, 0x1107) \
    X(CL_MEM_OFFSET, 0x1108) \
    X(CL_MAP_READ, 1) \
    X(CL_MAP_WRITE, 2) \
    X(CL_PROGRAM_BINARY_SIZES, 0x1165) \
    X(CL_PROGRAM_BINARIES, 0x1166) \
    X(CL_PROGRAM_BUILD_LOG, 0x1183) \
    X(CL_KERNEL_NUM_ARGS, 0x1191) \
    X(CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11D3) \
    X(CL_PROFILING_COMMAND_END, 0x1283)

#define TERN_OPENCL_FUNCTIONS(X) \
    X(platforms, cl_int, clGetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *)) \
    X(devices, cl_int, clGetDeviceIDs, (cl_platform_id, cl_ulong, cl_uint, cl_device_id *, \
      cl_uint *)) \
    X(device_info, cl_int, clGetDeviceInfo, (cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(context_create, cl_context, clCreateContext, (const cl_context_properties *, cl_uint, \
      const cl_device_id *, void (*)(const char *, const void *, size_t, void *), void *, \
      cl_int *)) \
    X(context_retain, cl_int, clRetainContext, (cl_context)) \
    X(context_release, cl_int, clReleaseContext, (cl_context)) \
    X(queue_create, cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, cl_ulong, \
      cl_int *)) \
    X(queue_retain, cl_int, clRetainCommandQueue, (cl_command_queue)) \
    X(queue_release, cl_int, clReleaseCommandQueue, (cl_command_queue)) \
    X(queue_info, cl_int, clGetCommandQueueInfo, (cl_command_queue, cl_uint, size_t, void *, \
      size_t *)) \
    X(flush, cl_int, clFlush, (cl_command_queue)) \
    X(finish, cl_int, clFinish, (cl_command_queue)) \
    X(buffer_create, cl_mem, clCreateBuffer, (cl_context, cl_ulong, size_t, void *, cl_int *)) \
    X(buffer_retain, cl_int, clRetainMemObject, (cl_mem)) \
    X(buffer_release, cl_int, clReleaseMemObject, (cl_mem)) \
    X(buffer_info, cl_int, clGetMemObjectInfo, (cl_mem, cl_uint, size_t, void *, size_t *)) \
    X(buffer_map, void *, clEnqueueMapBuffer, (cl_command_queue, cl_mem, cl_uint, cl_ulong, \
      size_t, size_t, cl_uint, const cl_event *, cl_event *, cl_int *)) \
    X(buffer_unmap, cl_int, clEnqueueUnmapMemObject, (cl_command_queue, cl_mem, void *, cl_uint, \
      const cl_event *, cl_event *)) \
    X(buffer_read, cl_int, clEnqueueReadBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, \
      size_t, void *, cl_uint, const cl_event *, cl_event *)) \
    X(buffer_write, cl_int, clEnqueueWriteBuffer, (cl_command_queue, cl_mem, cl_uint, size_t, \
      size_t, const void *, cl_uint, const cl_event *, cl_event *)) \
    X(buffer_copy, cl_int, clEnqueueCopyBuffer, (cl_command_queue, cl_mem, cl_mem, size_t, size_t, \
      size_t, cl_uint, const cl_event *, cl_event *)) \
    X(program_from_source, cl_program, clCreateProgramWithSource, (cl_context, cl_uint, \
      const char **, const size_t *, cl_int *)) \
    X(program_from_binary, cl_program, clCreateProgramWithBinary, (cl_context, cl_uint, \
      const cl_device_id *, const size_t *, const unsigned char **, cl_int *, cl_int *)) \
    X(program_build, cl_int, clBuildProgram, (cl_program, cl_uint, const cl_device_id *, \
      const char *, void (*)(cl_program, void *), void *)) \
    X(program_info, cl_int, clGetProgramInfo, (cl_program, cl_uint, size_t, void *, size_t *)) \
    X(build_info, cl_int, clGetProgramBuildInfo, (cl_program, cl_device_id, cl_uint, size_t, \
      void *, size_t *)) \
    X(program_release, cl_int, clReleaseProgram, (cl_program)) \
    X(kernel_create, cl_kernel, clCreateKernel, (cl_program, const char *, cl_int *)) \
    X(kernel_info, cl_int, clGetKernelInfo, (cl_kernel, cl_uint, size_t, void *, size_t *)) \
    X(kernel_release, cl_int, clReleaseKernel, (cl_kernel)) \
    X(kernel_set, cl_int, clSetKernelArg, (cl_kernel, cl_uint, size_t, const void *)) \
    X(launch, cl_int, clEnqueueNDRangeKernel, (cl_command_queue, cl_kernel, cl_uint, \
      const size_t *, const size_t *, const size_t *, cl_uint, const cl_event *, cl_event *)) \
    X(marker, cl_int, clEnqueueMarkerWithWaitList, (cl_command_queue, cl_uint, const cl_event *, \
      cl_event *)) \
    X(barrier, cl_int, clEnqueueBarrierWithWaitList, (cl_command_queue, cl_uint, \
      const cl_event *, cl_event *)) \
    X(event_wait, cl_int, clWaitForEvents, (cl_uint, const cl_event *)) \
    X(event_info, cl_int, clGetEventInfo, (cl_event, cl_uint, size_t, void *, size_t *)) \
    X(event_time, cl_int, clGetEventProfilingInfo, (cl_event, cl_uint, size_t, void *, size_t *)) \
    X(event_release, cl_int, clReleaseEvent, (cl_event))
/* clang-format on */

#endif
