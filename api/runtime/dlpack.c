#include "api/runtime/dlpack.h"

#include "api/core/tensor.h"
#include "api/runtime/buffer.h"
#include "api/runtime/device.h"

#include <stdlib.h>
#include <tern/interop.h>

static const uint8_t type_codes[] = {
    [TERN_F32] = TERN_DL_FLOAT, [TERN_F16] = TERN_DL_FLOAT, [TERN_BF16] = TERN_DL_BFLOAT,
    [TERN_I32] = TERN_DL_INT,   [TERN_I64] = TERN_DL_INT,   [TERN_BOOL] = TERN_DL_BOOL,
    [TERN_I8] = TERN_DL_INT,    [TERN_U8] = TERN_DL_UINT,   [TERN_E4M3] = TERN_DL_E4M3,
    [TERN_E5M2] = TERN_DL_E5M2};

static int32_t device_type_of(const tern_device *device) {
    return device->backend == &tern_cuda_backend  ? TERN_DL_CUDA
           : device->backend == &tern_hip_backend ? TERN_DL_ROCM
                                                  : TERN_DL_OPENCL;
}

tern_dtype tern_dtype_of_dlpack(const tern_dl_tensor *dl) {
    for (int dtype = TERN_F32; dtype <= TERN_LAST_DTYPE && dl->lanes == 1; dtype++)
        if (type_codes[dtype] == dl->code && 8 << tern_size_shift(dtype) == dl->bits) return dtype;
    return 0;
}

static tern_status read_view(const tern_dl_tensor *dl, tern_tensor *view) {
    tern_dtype dtype = tern_dtype_of_dlpack(dl);
    TERN_REQUIRE(dtype,
                 "the tensor has type code %d with %d bits and %d lanes; expected f32, f16, bf16, "
                 "e4m3fn, e5m2, i8, u8, i32, i64 or bool",
                 dl->code, dl->bits, dl->lanes);
    TERN_TRY(tern_check_shape("the tensor", dl->rank, dl->shape));
    *view = tern_dense(NULL, dl->byte_offset, dtype, dl->rank, dl->shape);
    for (int i = 0; dl->strides && i < dl->rank; i++) view->strides[i] = dl->strides[i];
    return TERN_OK;
}

/* DLPack gives no buffer size, so the buffer is as much as the view reaches. */
static tern_status wrap_memory(tern_device *device, char *data, tern_tensor *view) {
    int64_t low = 0, high = 0;
    if (!tern_element_count(view)) return tern_buffer_allocate(device, 0, false, &view->buffer);
    TERN_REQUIRE(tern_byte_span(view, &low, &high) && view->offset < (uint64_t)1 << 56,
                 "the tensor's strides or offset overflow");
    if (data && device->backend->has_pointers) {
        data += (int64_t)view->offset + low;
        view->offset = (uint64_t)-low;
    }
    return tern_buffer_adopt(device, data, view->offset + (uint64_t)high, &view->buffer);
}

static void call_deleter(void *managed) {
    tern_dl_tensor *dl = managed;
    if (dl->deleter) dl->deleter(dl);
}

tern_status tern_tensor_from_dlpack(tern_device *device, struct DLManagedTensorVersioned *managed,
                                    tern_tensor *tensor) {
    TERN_ENTER_DEVICE(device);
    TERN_REQUIRE(managed && tensor, "managed or tensor is NULL");
    const tern_dl_tensor *dl = (const tern_dl_tensor *)managed;
    TERN_REQUIRE(dl->major == 1, "the tensor is of DLPack %u.%u; expected 1.x", dl->major,
                 dl->minor);
    /* A cl_mem names its own context, and producers number OpenCL's devices as they like. */
    TERN_REQUIRE(dl->device_type == device_type_of(device) &&
                     (dl->device_id == device->index || !device->backend->has_pointers),
                 "the tensor is on DLPack device (%d, %d); expected (%d, %d)", dl->device_type,
                 dl->device_id, device_type_of(device), device->index);
    tern_tensor view;
    TERN_TRY(read_view(dl, &view));
    TERN_TRY(wrap_memory(device, dl->data, &view));
    tern_status status = tern_check_tensor("the tensor", &view);
    if (status) return tern_buffer_destroy(view.buffer), status;
    view.buffer->give_back = call_deleter;
    view.buffer->owner = managed;
    view.buffer->is_read_only = dl->flags & TERN_DL_READ_ONLY;
    *tensor = view;
    return TERN_OK;
}

typedef struct {
    tern_dl_tensor dl;
    tern_tensor view;
} exported;

static void delete_exported(tern_dl_tensor *dl) {
    exported *e = dl->manager;
    tern_buffer_destroy(e->view.buffer);
    free(e);
}

tern_status tern_tensor_to_dlpack(const tern_tensor *tensor,
                                  struct DLManagedTensorVersioned **managed) {
    TERN_TRY(tern_enter(__func__, NULL));
    TERN_TRY(tern_check_tensor("tensor", tensor));
    TERN_REQUIRE_GIVEN(managed);
    TERN_REQUIRE(tensor->buffer, "tensor has no buffer, and so no device");
    exported *e = malloc(sizeof *e);
    if (!e) return tern_no_host_memory();
    const tern_device *device = tern_buffer_retain(tensor->buffer)->device;
    /* Many consumers ignore byte_offset, so it goes into the pointer where there is one. */
    uint64_t folded = device->backend->has_pointers ? tensor->offset : 0;
    e->view = *tensor;
    e->dl = (tern_dl_tensor){
        .major = 1,
        .manager = e,
        .deleter = delete_exported,
        .flags = tensor->buffer->is_read_only ? TERN_DL_READ_ONLY : 0,
        .data = (char *)tensor->buffer->memory.handle + folded,
        .device_type = device_type_of(device),
        .device_id = device->index,
        .rank = tensor->rank,
        .code = type_codes[tensor->dtype],
        .bits = (uint8_t)(8 * tern_dtype_size(tensor->dtype)),
        .lanes = 1,
        .shape = e->view.shape,
        .strides = e->view.strides,
        .byte_offset = tensor->offset - folded,
    };
    *managed = (struct DLManagedTensorVersioned *)&e->dl;
    return TERN_OK;
}
