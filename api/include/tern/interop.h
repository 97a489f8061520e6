/* Sharing memory and streams with other code.
 *
 *             cuda            hip             opencl
 *   memory    device pointer  device pointer  cl_mem
 *   stream    CUstream        hipStream_t     cl_command_queue, in order
 *
 * On CUDA, Tern works in the device's primary context, as the CUDA runtime does, and leaves the
 * caller's current context as it was. */
#ifndef TERN_INTEROP_H
#define TERN_INTEROP_H

#include <tern/device.h>
#include <tern/tensor.h>

/* Wraps `size` bytes of the caller's memory, which must outlive the work that uses it. Destroying
 * the buffer doesn't free it. */
TERN_API tern_status tern_buffer_wrap(tern_device *device, void *native, size_t size,
                                      tern_buffer **buffer);
TERN_API void *tern_buffer_native(const tern_buffer *buffer);

/* Wraps the caller's stream, which must outlive the wrapper. On CUDA and HIP, NULL is the default
 * stream. Ops work while the caller captures the stream into a graph of its own; those that need
 * scratch then need a buffer or an allocator for it. On OpenCL, tern_stream_poll sees only Tern's
 * work. */
TERN_API tern_status tern_stream_wrap(tern_device *device, void *native, tern_stream **stream);
TERN_API void *tern_stream_native(tern_stream *stream);

/* OpenCL objects belong to a context. Either open a device in the caller's cl_context, or create
 * objects in Tern's. `options` may be NULL; their `backend` is not used. */
TERN_API tern_status tern_device_wrap_opencl(void *context, void *device_id,
                                             const tern_device_options *options,
                                             tern_device **device);
TERN_API tern_status tern_device_native_opencl(const tern_device *device, void **context,
                                               void **device_id);

/* DLPack 1.x. Neither call synchronises. */
struct DLManagedTensorVersioned;

/* Takes over `managed`, unless it fails. Destroy tensor->buffer to hand it back: its deleter runs,
 * from a later call on the device, once the work that uses it has finished. A read-only tensor is
 * refused as an output. */
TERN_API tern_status tern_tensor_from_dlpack(tern_device *device,
                                             struct DLManagedTensorVersioned *managed,
                                             tern_tensor *tensor);

/* The result keeps the tensor's buffer alive until its deleter is called. */
TERN_API tern_status tern_tensor_to_dlpack(const tern_tensor *tensor,
                                           struct DLManagedTensorVersioned **managed);

#endif
