/* Fails each call to the vendor in turn. */
#include "tests/drivers/drivers.h"

#include <stdio.h>

/* CUDA and HIP agree on these two: out of memory, and an unknown error. */
static int no_memory_code(void) { return backend_is("opencl") ? -6 : 2; }
static int other_code(void) { return backend_is("opencl") ? -9999 : 999; }
enum { RTC_NO_MEMORY = 1 }; /* of NVRTC and hipRTC */

static bool is_among(const char *names, const vendor_call *call) {
    char word[64];
    snprintf(word, sizeof word, " %s ", call->name);
    return strstr(names, word) != NULL;
}

/* Tern does without these, so it may never report their failure. */
static const char dispensable[] =
    " cuCtxGetCurrent cuStreamIsCapturing cuThreadExchangeStreamCaptureMode nvrtcGetProgramLogSize"
    " nvrtcGetNumSupportedArchs nvrtcGetSupportedArchs"
    " nvrtcGetProgramLog hipGetDevice hipStreamIsCapturing hipThreadExchangeStreamCaptureMode"
    " hiprtcGetProgramLogSize clGetProgramBuildInfo ";

/* Scenarios don't make these. They start the backend, change the device, unload a kernel, read a
 * log that isn't empty, or compile for a chip that is newer than NVRTC. */
static const char out_of_reach[] =
    " cuInit cuDriverGetVersion nvrtcVersion cuModuleUnload hipInit hipRuntimeGetVersion"
    " hipSetDevice hipModuleUnload hiprtcGetProgramLog clGetPlatformIDs clGetDeviceIDs"
    " clReleaseKernel nvrtcGetPTXSize nvrtcGetPTX ";

/* Its failure is reported as what it most likely means, without the vendor's code. */
static const char interpreted[] = " cuPointerGetAttribute ";

static void check_report(tern_status status, vendor_call *failed, int code) {
    const char *message = tern_last_error();
    char number[16];
    snprintf(number, sizeof number, "%d", code);
    int no_memory = strstr(failed->name, "rtc") ? RTC_NO_MEMORY : no_memory_code();
    tern_status expected = strstr(message, "no device could be opened") ? TERN_ERROR_UNAVAILABLE
                           : strstr(failed->name, "comgr")              ? TERN_ERROR_BACKEND
                           : code == no_memory                          ? TERN_ERROR_OUT_OF_MEMORY
                           : strstr(message, "cannot compile")          ? TERN_ERROR_COMPILE
                                                                        : TERN_ERROR_BACKEND;
    bool is_exact = status == expected && strstr(message, number);
    if (strncmp(message, "tern_", 5) != 0 || strstr(message, "tern_event_wait") ||
        !(is_exact || is_among(interpreted, failed)))
        FAIL("%s failed with %d, and Tern says %s: %s", failed->name, code,
             tern_status_name(status), message);
    failed->reports++;
}

/* Gives the call that failed, or NULL if the scenario makes no more than `skipped`. */
static const vendor_call *fail_once(scenario *body, tern_device *device, int skipped, int code,
                                    tern_status *status) {
    REFUSED(tern_event_wait(NULL), "tern_event_wait"); /* a message that must not remain */
    arm(skipped, code);
    *status = run_scenario(body, device);
    vendor_call *failed = disarm();
    if (!failed) OK(*status);
    if (*status) check_report(*status, failed, code);
    return failed;
}

static void expect_census(census expected, const vendor_call *failed) {
    census now = take_census();
    if (strcmp(now.text, expected.text) != 0)
        FAIL("after %s failed, what remains is {%s}; expected {%s}",
             failed ? failed->name : "nothing", now.text, expected.text);
}

static void sweep(scenario *body, tern_device *device, int code) {
    OK(run_scenario(body, device));
    census before = take_census();
    tern_status status;
    const vendor_call *failed;
    for (int skipped = 0; (failed = fail_once(body, device, skipped, code, &status)); skipped++) {
        expect_census(before, failed);
        OK(run_scenario(body, device));
    }
}

/* A device keeps its kernels, so each round opens another. It ends when it reaches the launch. */
static void sweep_first_use(scenario *body, const char *cache_limit, int code) {
    census before = take_census();
    for (int skipped = 0;; skipped++) {
        tern_device *device = open_device(cache_limit);
        tern_status status;
        const vendor_call *failed = fail_once(body, device, skipped, code, &status);
        bool is_past = !failed || strstr(failed->name, "Launch") || strstr(failed->name, "NDRange");
        OK(run_scenario(body, device));
        tern_device_close(device);
        expect_census(before, failed);
        if (is_past) return;
    }
}

static void sweep_all_scenarios(int code) {
    static scenario *const scenarios[] = {open_a_device,  transfer,     order_by_events,  rotate,
                                          replay_a_graph, wrap_natives, run_a_user_kernel};
    tern_device *device = open_device(NULL);
    for (int i = 0; i < COUNT(scenarios); i++) sweep(scenarios[i], device, code);
    if (backend_is("cuda")) sweep(multiply, device, code);
    tern_device_close(device);
    expect_census((census){""}, NULL);
}

static bool is_accounted_for(const vendor_call *call) {
    return call->reports || is_among(out_of_reach, call) ||
           (call->failures && (is_destructor(call) || is_among(dispensable, call)));
}

/* Tern then keeps binaries, as it does with every other driver. */
static intptr_t deny_being_pocl(const vendor_call *call, intptr_t *words) {
    intptr_t code = call_real(call, words);
    char *name = words[2] > 64 ? strcasestr((char *)words[3], "pocl") : NULL;
    if (name) *name = '?';
    return code;
}

TEST(ALL, each_call_fails_in_turn) {
    sweep_all_scenarios(other_code());
    sweep_all_scenarios(no_memory_code());
    sweep_first_use(run_a_user_kernel, "0", other_code());
    if (!backend_is("opencl")) {
        sweep_first_use(run_a_user_kernel, "0", no_memory_code());
        sweep_first_use(run_a_user_kernel, "0", RTC_NO_MEMORY);
    }
    if (backend_is("cuda")) sweep_first_use(multiply, "0", other_code());
    call_named("clGetDeviceInfo")->stand_in = deny_being_pocl;
    if (backend_is("opencl")) sweep_first_use(run_a_user_kernel, "0", other_code());
    for (const vendor_call *call = vendor_calls; call->name; call++)
        if (backend_is(call->backend) && can_be_trapped(call) && !is_accounted_for(call))
            FAIL("%s failed %d times, and that was never reported", call->name, call->failures);
}

TEST("cuda", context_that_cannot_be_entered_is_reported) {
    tern_device *device = open_device(NULL);
    call_named("cuCtxPushCurrent_v2")->lasting_failure = other_code();
    FAILS(run_scenario(transfer, device), TERN_ERROR_BACKEND, "999");
    call_named("cuCtxPushCurrent_v2")->lasting_failure = 0;
    OK(run_scenario(transfer, device));
    tern_device_close(device);
    expect_census((census){""}, NULL);
}

static bool is_finished;

static intptr_t note_the_finish(const vendor_call *call, intptr_t *words) {
    is_finished = true;
    return call_real(call, words);
}

/* Once the stream is gone, nothing else keeps pinned memory for the copies that are under way. */
TEST("opencl", queue_is_finished_even_if_the_last_wait_failed) {
    tern_device *device = open_device(NULL);
    tern_stream *stream;
    OK(tern_stream_create(device, &stream));
    call_named("clFinish")->stand_in = note_the_finish;
    arm(1, no_memory_code()); /* past the barrier that goes before it */
    tern_stream_destroy(stream);
    EXPECT(disarm() == call_named("clFinish") && is_finished);
    tern_device_close(device);
}
