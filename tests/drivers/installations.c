/* Vendors' libraries that are missing, old, empty or not of one release. */
#include "backends/cuda/nvrtc.h"
#include "backends/hip/hiprtc.h"
#include "backends/hip/symbols.h"
#include "tests/drivers/drivers.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static const char *by_backend(const char *cuda, const char *hip, const char *opencl) {
    return backend_is("cuda") ? cuda : backend_is("hip") ? hip : opencl;
}

static void expect_no_device(const char *words) {
    tern_device *device = NULL;
    FAILS(tern_device_open(NULL, &device), TERN_ERROR_UNAVAILABLE, words);
    EXPECT(!device);
    EXPECT(!*take_census().text);
}

static void run_on_a_new_device(scenario *body, const char *cache_limit) {
    tern_device *device = open_device(cache_limit);
    OK(run_scenario(body, device));
    tern_device_close(device);
}

/* A failure to start isn't remembered, so a program can mend its cause and try again. */
static void expect_to_work(void) { run_on_a_new_device(rotate, NULL); }

TEST(ALL, missing_driver_is_named_with_what_to_install) {
    hidden = by_backend("libcuda.so.1", "libamdhip64.so", "libOpenCL.so.1");
    expect_no_device(hidden);
    expect_no_device(by_backend("install the NVIDIA driver", "install ROCm", "install an ICD"));
    hidden = NULL;
    expect_to_work();
}

TEST("hip", runtime_is_not_loaded_on_a_machine_without_its_driver) {
    if (!access("/dev/kfd", F_OK) || !access("/dev/dxg", F_OK)) return;
    const char *hip_double = getenv("TERN_HIP_PATH");
    if (hip_double) setenv("ROCM_PATH", hip_double, true), unsetenv("TERN_HIP_PATH");
    expect_no_device("/dev/kfd");
    EXPECT(!dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD));
}

TEST(ALL, missing_function_is_named) {
    hidden = by_backend("cuGraphLaunch", "hipGraphLaunch", "clEnqueueMarkerWithWaitList");
    expect_no_device(hidden);
    expect_no_device("install a newer version");
    hidden = NULL;
    expect_to_work();
}

static void expect_no_device_while(const char *call, int code, const char *words) {
    call_named(call)->lasting_failure = code;
    expect_no_device(words);
    call_named(call)->lasting_failure = 0;
}

static intptr_t count_none(const vendor_call *call, intptr_t *words) {
    (void)call;
    return *(int *)words[0] = 0;
}

TEST("cuda hip", driver_without_a_device_says_so) {
    enum { NO_DEVICE = 100 };
    expect_no_device_while(by_backend("cuInit", "hipInit", ""), NO_DEVICE, "no usable GPU");
    vendor_call *count = call_named(by_backend("cuDeviceGetCount", "hipGetDeviceCount", ""));
    count->stand_in = count_none;
    expect_no_device("has no device");
    count->stand_in = NULL;
    expect_to_work();
}

TEST("opencl", loader_without_a_device_says_why) {
    expect_no_device_while("clGetPlatformIDs", -1001, "0 platforms and no OpenCL 1.2 device; ");
    expect_no_device_while("clGetDeviceIDs", -1, "platforms and no OpenCL 1.2 device; ");
    expect_no_device_while("clGetDeviceIDs", -5, "failed with OpenCL error -5");
    expect_to_work();
}

static intptr_t list_a_broken_platform_first(const vendor_call *call, intptr_t *words) {
    void **platforms = (void **)words[1];
    platforms[0] = NULL;
    intptr_t code = call_real(call, (intptr_t[12]){1, (intptr_t)(platforms + 1), words[2]});
    return *(unsigned *)words[2] = 2, code;
}

static intptr_t fail_on_it(const vendor_call *call, intptr_t *words) {
    return words[0] ? call_real(call, words) : -5;
}

TEST("opencl", broken_platform_does_not_hide_the_next) {
    call_named("clGetPlatformIDs")->stand_in = list_a_broken_platform_first;
    call_named("clGetDeviceIDs")->stand_in = fail_on_it;
    expect_to_work();
}

static intptr_t be_opencl_1_1(const vendor_call *call, intptr_t *words) {
    enum { DEVICE_VERSION = 0x102F };
    if ((int)words[1] != DEVICE_VERSION) return call_real(call, words);
    return snprintf((char *)words[3], (size_t)words[2], "OpenCL 1.1 Old"), 0;
}

static intptr_t be_cuda_11(const vendor_call *call, intptr_t *words) {
    (void)call;
    return *(int *)words[0] = 11080, 0;
}

TEST("cuda opencl", old_driver_is_refused) {
    call_named("cuDriverGetVersion")->stand_in = be_cuda_11;
    call_named("clGetDeviceInfo")->stand_in = be_opencl_1_1;
    expect_no_device(by_backend("is for CUDA 11; install", "", "no OpenCL 1.2 device"));
}

static void hide_the_compiler(void) {
    hidden = by_backend("libnvrtc", "libhiprtc", NULL);
    call_named("clBuildProgram")->lasting_failure = -3;
}

TEST(ALL, missing_compiler_is_named_and_copies_work_without_it) {
    hide_the_compiler();
    tern_device *device = open_device("0");
    FAILS(run_scenario(rotate, device), TERN_ERROR_UNAVAILABLE,
          by_backend("install NVRTC", "cannot load libhiprtc", "the driver has no compiler"));
    OK(run_scenario(transfer, device));
    hidden = NULL, call_named("clBuildProgram")->lasting_failure = 0;
    OK(run_scenario(rotate, device));
    tern_device_close(device);
}

TEST("cuda hip", cache_serves_a_machine_that_has_no_compiler) {
    EXPECT(in_child(expect_to_work) == 0);
    hide_the_compiler();
    expect_to_work();
}

static intptr_t be_nvrtc_12_4(const vendor_call *call, intptr_t *words) {
    (void)call;
    return *(int *)words[0] = 12, *(int *)words[1] = 4, 0;
}

/* A driver refuses PTX from a newer compiler, but loads its machine code. */
static intptr_t insist_on_machine_code(const vendor_call *call, intptr_t *words) {
    const char *const *options = (const char *const *)words[2];
    EXPECT(strstr(options[(int)words[1] - 1], "=sm_90a"));
    return call_real(call, words);
}

TEST("cuda", compiler_of_a_newer_minor_version_is_used) {
    call_named("nvrtcVersion")->stand_in = be_nvrtc_12_4;
    call_named("nvrtcCompileProgram")->stand_in = insist_on_machine_code;
    tern_device *device = open_device("0");
    OK(run_scenario(rotate, device));
    EXPECT(!strcmp(tern_device_compiler(device), "NVRTC 12.4"));
    tern_device_close(device);
}

static char arch_option[32];
static int ptx_reads;

static intptr_t note_the_arch(const vendor_call *call, intptr_t *words) {
    snprintf(arch_option, sizeof arch_option, "%s",
             ((const char *const *)words[2])[(int)words[1] - 1]);
    return call_real(call, words);
}

static intptr_t count_ptx(const vendor_call *call, intptr_t *words) {
    return ptx_reads++, call_real(call, words);
}

TEST("cuda", chip_newer_than_the_compiler_gets_code_that_it_runs) {
    static const char *const pairs[][2] = {{"sm_103", "-arch=sm_100"},
                                           {"sm_121", "-arch=sm_120"},
                                           {"sm_90a", "-arch=sm_90a"},
                                           {"sm_130", "-arch=compute_120"}};
    call_named("nvrtcCompileProgram")->stand_in = note_the_arch;
    call_named("nvrtcGetPTX")->stand_in = count_ptx;
    for (int i = 0; i < COUNT(pairs); i++) {
        tern_binary binary = {0};
        EXPECT(!tern_nvrtc_compile(&(tern_setup){.library_path = getenv("TERN_CUDA_PATH")}, 12,
                                   pairs[i][0], (tern_source){"test", "", false}, &binary));
        EXPECT(!strcmp(arch_option, pairs[i][1]) && ptx_reads == (i == 3));
        free(binary.code), free(binary.log);
    }
}

static intptr_t be_a_future_chip(const vendor_call *call, intptr_t *words) {
    intptr_t code = call_real(call, words);
    tern_hip_properties *properties = (tern_hip_properties *)words[0];
    return snprintf(properties->arch, sizeof properties->arch, "gfx9999:xnack-"), code;
}

TEST("hip", unknown_chip_is_named_and_copies_work_on_it) {
    call_named("hipGetDevicePropertiesR0600")->stand_in = be_a_future_chip;
    tern_device *device = open_device("0");
    FAILS(run_scenario(rotate, device), TERN_ERROR_UNAVAILABLE, "doesn't know the chip gfx9999");
    OK(run_scenario(transfer, device));
    tern_device_close(device);
}

static tern_result compile_for(const char *arch) {
    const tern_source source = {"test", "extern \"C\" __attribute__((global)) void test() {}",
                                false};
    tern_binary binary = {0};
    tern_result result = tern_hiprtc_compile(&(tern_setup){.library_path = getenv("TERN_HIP_PATH")},
                                             arch, source, &binary);
    EXPECT(result || binary.size);
    free(binary.code), free(binary.log);
    return result;
}

TEST("rocm", real_compiler_is_not_given_a_chip_that_would_crash_it) {
    EXPECT(compile_for("gfx9999") == TERN_RESULT_UNAVAILABLE);
    EXPECT(compile_for("gfx90") == TERN_RESULT_UNAVAILABLE);
    EXPECT(compile_for("gfx90a:sramecc+:xnack-") == TERN_RESULT_OK);
}

/* The compiler doesn't know the option as it is spelt here, and names it in its complaint. */
static intptr_t lack_the_header_option(const vendor_call *call, intptr_t *words) {
    const char **options = (const char **)words[2];
    if (!strcmp(*options, "--hiprtc-no-builtin-header"))
        *options = "--hiprtc-no-builtin-header-at-all", call_named(call->name)->failures++;
    return call_real(call, words);
}

TEST("hip rocm", compiler_that_must_include_its_header_is_used) {
    vendor_call *compile = call_named("hiprtcCompileProgram");
    compile->stand_in = lack_the_header_option;
    if (backend_is("hip")) run_on_a_new_device(rotate, "0");
    if (backend_is("rocm")) EXPECT(compile_for("gfx90a") == TERN_RESULT_OK);
    EXPECT(compile->failures == 1);
}

static void *load_the_double(void) {
    char path[2048];
    snprintf(path, sizeof path, "%s/libamdhip64.so.6", getenv("TERN_HIP_PATH"));
    void *library = dlopen(path, RTLD_NOW);
    EXPECT(library);
    return library;
}

TEST("hip", rocm_that_the_program_has_loaded_wins_over_a_newer_one) {
    load_the_double();
    const char *newer = getenv("TERN_CUDA_PATH"); /* which has a libamdhip64.so.7 */
    EXPECT(newer && !setenv("TERN_HIP_PATH", newer, 1));
    expect_to_work();
}

static intptr_t ask_for_too_much(const vendor_call *call, intptr_t *words) {
    return words[1] = INTPTR_MAX, call_real(call, words);
}

TEST("hip", last_error_of_the_thread_is_not_ours) {
    tern_device *device = open_device(NULL);
    call_named("hipMalloc")->stand_in = ask_for_too_much;
    FAILS(tern_buffer_create(device, 1, &(tern_buffer *){NULL}), TERN_ERROR_OUT_OF_MEMORY,
          "no room");
    call_named("hipMalloc")->stand_in = NULL;
    const vendor_call *take = call_named("hipGetLastError");
    EXPECT((int)call_real(take, (intptr_t[12]){0}) == 0);

    int callers = (int)call_real(call_named("hipSetDevice"), (intptr_t[12]){99});
    OK(run_scenario(transfer, device));
    EXPECT(callers && (int)call_real(take, (intptr_t[12]){0}) == callers);
    tern_device_close(device);
}
