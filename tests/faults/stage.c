#include "tests/faults/stage.h"

#include "api/runtime/choice.h"

stage_state stage;

void stage_mock(const mock_chip *chip) {
    stage = (stage_state){chip->described->name, chip, flaky_around(mock_backend(chip), NULL),
                          TERN_DEVICE_OPTIONS_INIT};
    stage.options.cache_limit = "0", stage.options.target = "";
    stage.options.compile_threads = "1"; /* so that the compiler meets the faults too */
    mock.lag = MOCK_STALLED;
}

void stage_real_device(void) {
    const char *path = device->setup.library_path;
    stage = (stage_state){device_info.name, NULL, flaky_around(device->backend, path),
                          TERN_DEVICE_OPTIONS_INIT};
    stage.options.compile_threads = "1";
}

tern_status stage_open(tern_device **opened) {
    return tern_device_open_on(stage.backend, stage.chip ? 0 : device_info.index, &stage.options,
                               opened);
}

baseline begin_watching(void) {
    heap.watch = stage.chip ? WATCH_EVERYTHING : WATCH_THE_PROGRAM;
    return (baseline){alive, heap};
}

const char *end_watching(baseline before) {
    heap.watch = WATCH_NOTHING;
#define COMPARE(kind) \
    if (alive.kind != before.objects.kind) return #kind
    COMPARE(devices);
    COMPARE(blocks);
    COMPARE(adoptions);
    COMPARE(streams);
    COMPARE(events);
    COMPARE(kernels);
    COMPARE(graphs);
    return heap.blocks != before.heap.blocks ? "host memory" : NULL;
}
