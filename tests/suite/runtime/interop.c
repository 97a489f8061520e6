#include "api/runtime/device.h"
#include "api/runtime/dlpack_abi.h"
#include "tests/suite/suite.h"

#include <dlfcn.h>

TEST(wrapped_memory_and_stream_are_used_in_place) {
    tern_device *second;
    if (backend_is("opencl")) {
        void *context, *id;
        OK(tern_device_native_opencl(device, &context, &id));
        OK(tern_device_wrap_opencl(context, id, NULL, &second));
    } else {
        OK(tern_device_open(NULL, &second));
    }
    tern_stream *stream;
    OK(tern_stream_wrap(second, tern_stream_native(t->stream), &stream));
    const tern_rope_args ours = small_rope(t);
    tern_rope_args wrapped = ours;
    const tern_tensor **tensors[] = {&wrapped.q, &wrapped.q_out, &wrapped.cos, &wrapped.sin,
                                     &wrapped.positions};
    for (int i = 0; i < COUNT(tensors); i++) {
        tern_tensor *view = kept(t, **tensors[i]);
        OK(tern_buffer_wrap(second, tern_buffer_native(view->buffer),
                            tern_buffer_size(view->buffer), &view->buffer));
        *tensors[i] = view;
    }
    OK(tern_rope(stream, &wrapped));
    for (int i = 0; i < COUNT(tensors); i++) tern_buffer_destroy((*tensors[i])->buffer);
    expect_small_rope(t, &ours);
    tern_stream_destroy(stream);
    tern_device_close(second);
    OK(tern_stream_wait(t->stream));
}

TEST(memory_that_is_not_the_devices_is_refused) {
    tern_buffer *buffer, *ours = plain(t, TERN_F32, 4, NULL)->buffer;
    REFUSED(tern_buffer_wrap(device, NULL, 16, &buffer), "NULL");
    if (backend_is("opencl"))
        REFUSED(tern_buffer_wrap(device, tern_buffer_native(ours), 17, &buffer), "has 16 bytes");
    if (backend_is("cuda"))
        REFUSED(tern_buffer_wrap(device, &buffer, 8, &buffer), "not CUDA memory");
}

typedef int (*vendor_function)();

/* From the vendor's library that the backend has loaded. */
static vendor_function vendor(const char *cuda_name, const char *hip_name) {
    void *library =
        dlopen(backend_is("cuda") ? "libcuda.so.1" : "libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD);
    if (!library) library = dlopen("libamdhip64.so.7", RTLD_NOW | RTLD_NOLOAD);
    union {
        void *object;
        vendor_function function;
    } found = {dlsym(library, backend_is("cuda") ? cuda_name : hip_name)};
    if (!found.object) FAIL("no %s", cuda_name);
    return found.function;
}

TEST(opencl_sub_buffer_that_overlaps_its_parent_is_refused) {
    if (!backend_is("opencl")) skip();
    enum { REGION = 0x1220, HALF = 2048 };
    union {
        void *object;
        void *(*function)(void *, uint64_t, unsigned, const void *, int *);
    } create;
    union {
        void *object;
        vendor_function function;
    } release;
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NOLOAD);
    create.object = dlsym(loader, "clCreateSubBuffer"),
    release.object = dlsym(loader, "clReleaseMemObject");
    const tern_tensor *whole = plain(t, TERN_F32, 2LL * HALF, NULL);
    void *half = create.function(tern_buffer_native(whole->buffer), 0, REGION,
                                 (size_t[]){4UL * HALF, 4UL * HALF}, NULL);
    tern_tensor second_half = *sliced(t, whole, 0, 0, HALF);
    OK(tern_buffer_wrap(device, half, 4UL * HALF, &second_half.buffer));
    release.function(half);
    tern_copy_args a = TERN_COPY_ARGS_INIT;
    a.x = sliced(t, whole, 0, 1, HALF + 1), a.out = &second_half;
    REFUSED(tern_copy(t->stream, &a), "overlap");
    a.x = sliced(t, whole, 0, 0, HALF);
    OK(tern_copy(t->stream, &a));
    OK(tern_stream_wait(t->stream));
    tern_buffer_destroy(second_half.buffer);
}

TEST(cuda_context_of_the_caller_is_left_as_it_was) {
    if (!backend_is("cuda")) skip();
    void *before = t, *after = t;
    assert_int_equal(vendor("cuCtxGetCurrent", "")(&before), 0);
    run_small_rope(NULL);
    assert_int_equal(vendor("cuCtxGetCurrent", "")(&after), 0);
    assert_null(before);
    assert_null(after);
}

static void *lend_all_of(void *buffer, size_t size) {
    return size <= tern_buffer_size(buffer) ? tern_buffer_native(buffer) : NULL;
}

TEST(ops_work_inside_the_callers_capture) {
    if (backend_is("opencl")) skip();
    tern_rope_args forward = small_rope(t);
    tern_rope_backward_args backward = small_rope_backward(t, &forward);
    tern_buffer *scratch = plain(t, TERN_F32, 4096, NULL)->buffer, *doomed, *lent;
    OK(tern_buffer_create(device, 16, &doomed));
    OK(tern_buffer_create(device, tern_buffer_size(scratch), &lent));
    tern_stream *bystander;
    OK(tern_stream_create(device, &bystander));
    void *native = tern_stream_native(t->stream), *context, *graph, *instance;
    if (backend_is("cuda")) {
        assert_int_equal(vendor("cuDevicePrimaryCtxRetain", "")(&context, device_info.index), 0);
        assert_int_equal(vendor("cuCtxPushCurrent_v2", "")(context), 0);
    }
    assert_int_equal(vendor("cuStreamBeginCapture_v2", "hipStreamBeginCapture")(native, 0), 0);
    OK(tern_rope(t->stream, &forward));
    REFUSED(tern_rope_backward(t->stream, &backward), "tern_stream_set_scratch");
    REFUSED(tern_stream_wait(t->stream), "capturing");
    tern_buffer_destroy(doomed);
    tern_stream_destroy(bystander);
    OK(tern_stream_set_scratch(t->stream, scratch));
    OK(tern_rope_backward(t->stream, &backward));
    OK(tern_stream_set_scratch(t->stream, NULL));
    OK(tern_stream_set_scratch_allocator(t->stream, lend_all_of, NULL, lent));
    OK(tern_rope_backward(t->stream, &backward));
    assert_int_equal(vendor("cuStreamEndCapture", "hipStreamEndCapture")(native, &graph), 0);
    expect_constant(t, forward.q_out, NAN, 0);

    assert_int_equal(vendor("cuGraphInstantiateWithFlags",
                            "hipGraphInstantiateWithFlags")(&instance, graph, 0ull),
                     0);
    assert_int_equal(vendor("cuGraphLaunch", "hipGraphLaunch")(instance, native), 0);
    expect_small_rope(t, &forward);
    expect_small_rope_backward(t, &backward);
    vendor("cuGraphExecDestroy", "hipGraphExecDestroy")(instance);
    vendor("cuGraphDestroy", "hipGraphDestroy")(graph);
    tern_buffer_destroy(lent);
    if (backend_is("cuda")) {
        vendor("cuCtxPopCurrent_v2", "")(&context);
        vendor("cuDevicePrimaryCtxRelease_v2", "")(device_info.index);
    }
}

static void expect_scratch_only_if(bool is_taken, test_context *t, void *memory, size_t size) {
    tern_rope_args forward = small_rope(t);
    tern_rope_backward_args args = small_rope_backward(t, &forward);
    tern_buffer *buffer;
    OK(tern_buffer_wrap(device, memory, size, &buffer));
    OK(tern_stream_set_scratch_allocator(t->stream, lend_all_of, NULL, buffer));
    if (is_taken) {
        OK(tern_rope_backward(t->stream, &args));
        expect_small_rope_backward(t, &args);
        OK(tern_stream_set_scratch(t->stream, buffer));
    } else {
        REFUSED(tern_rope_backward(t->stream, &args), "loses atomic additions");
        expect_constant(t, args.dq, NAN, 0);
        REFUSED(tern_stream_set_scratch(t->stream, buffer), "loses atomic additions");
    }
    OK(tern_stream_set_scratch(t->stream, NULL));
    OK(tern_stream_set_scratch_allocator(t->stream, NULL, NULL, NULL));
    tern_buffer_destroy(buffer);
}

TEST(hip_scratch_in_which_atomics_are_lost_is_refused) {
    if (!backend_is("hip")) skip();
    const size_t size = 16384;
    const struct {
        const char *allocate, *release;
        unsigned flags;
        bool is_coarse;
    } kinds[] = {{"hipExtMallocWithFlags", "hipFree", 0, true},
                 {"hipExtMallocWithFlags", "hipFree", 1, false}, /* fine-grained */
                 {"hipExtMallocWithFlags", "hipFree", 3, false}, /* uncached */
                 {"hipMallocManaged", "hipFree", 1, false},
                 {"hipHostMalloc", "hipHostFree", 0, false}};
    bool adds_anywhere = strstr(device->chip.arch, "gfx94") || strstr(device->chip.arch, "gfx95");
    for (int i = 0; i < COUNT(kinds); i++) {
        void *memory;
        assert_int_equal(vendor("", kinds[i].allocate)(&memory, size, kinds[i].flags), 0);
        expect_scratch_only_if(adds_anywhere || kinds[i].is_coarse, t, memory, size);
        assert_int_equal(vendor("", kinds[i].release)(memory), 0);
    }
    static _Alignas(256) char pageable[16384];
    if (!adds_anywhere) expect_scratch_only_if(false, t, pageable, sizeof pageable);
}

static void (*real_deleter)(tern_dl_tensor *);
static int deletions;
static void counting_deleter(tern_dl_tensor *dl) { deletions++, real_deleter(dl); }

TEST(dlpack_carries_a_strided_view_out_and_back) {
    test_context brief = test_begin(t->stream);
    brief.layout = WILD;
    const double *values = VALUES(1, 2, 3, 4, 5, 6);
    struct DLManagedTensorVersioned *managed;
    OK(tern_tensor_to_dlpack(filled(&brief, TERN_BF16, SHAPE(2, 3), values), &managed));
    test_end(&brief);
    tern_dl_tensor *dl = (tern_dl_tensor *)managed;
    assert_true(dl->major == 1 && dl->code == TERN_DL_BFLOAT && dl->bits == 16 && dl->rank == 2 &&
                dl->shape[1] == 3);
    real_deleter = dl->deleter, dl->deleter = counting_deleter, deletions = 0;

    tern_tensor back;
    dl->bits = 8;
    REFUSED(tern_tensor_from_dlpack(device, managed, &back), "8 bits");
    dl->bits = 16, dl->device_type++;
    REFUSED(tern_tensor_from_dlpack(device, managed, &back), "DLPack device");
    dl->device_type--, dl->flags = TERN_DL_READ_ONLY;
    OK(tern_tensor_from_dlpack(device, managed, &back));
    expect_values(t, &back, values, 0);
    REFUSED(tern_fill(t->stream, &(tern_fill_args){sizeof(tern_fill_args), &back, 0}),
            "out is read-only");
    REFUSED(tern_upload(t->stream, back.buffer, 0, values, 2), "to is read-only");
    assert_int_equal(deletions, 0);
    tern_buffer_destroy(back.buffer);
    OK(tern_stream_wait(t->stream));
    assert_int_equal(deletions, 1);
}
