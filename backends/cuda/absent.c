/* Poses as an NVIDIA chip, so that a machine with only NVRTC can compile for it. */
#include "backends/absent.h"
#include "backends/cuda/nvrtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_UNITS = 999 };

/* With the shared memory that a group may have. A multiprocessor has 1 KiB more. */
static const struct {
    int capability, shared_kib;
} architectures[] = {{80, 163}, {86, 99}, {89, 99}, {90, 227}, {100, 227}, {120, 99}};

static const struct {
    const char *name, *description;
} chips[] = {{"a100", "sm_80:108"},  {"a10", "sm_86:72"},        {"rtx3090", "sm_86:82"},
             {"l4", "sm_89:58"},     {"l40s", "sm_89:142"},      {"rtx4090", "sm_89:128"},
             {"h100", "sm_90:132"},  {"h100-pcie", "sm_90:114"}, {"h200", "sm_90:132"},
             {"b200", "sm_100:148"}, {"rtx5090", "sm_120:170"}};

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

const char *tern_absent_cuda_name(int index) {
    return index >= 0 && index < COUNT(chips) ? chips[index].name : NULL;
}

tern_result tern_find_absent_cuda(const char *chip, int *number) {
    char known[512] = "", text[32];
    for (int i = 0; i < COUNT(chips); i++) {
        if (!strcmp(chip, chips[i].name)) chip = chips[i].description;
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s, ", chips[i].name);
    }
    const char *colon = strchr(chip, ':');
    long units = colon ? strtol(colon + 1, NULL, 10) : 0;
    for (int i = 0; i < COUNT(architectures) && units > 0 && units <= MOST_UNITS; i++) {
        snprintf(text, sizeof text, "sm_%d:%ld", architectures[i].capability, units);
        if (!strcmp(chip, text)) return *number = i * (MOST_UNITS + 1) + (int)units, TERN_RESULT_OK;
    }
    return tern_result_fail(TERN_RESULT_INVALID,
                            "chip is \"%.100s\"; expected %sor one of sm_80, sm_86, sm_89, sm_90, "
                            "sm_100 and sm_120 with its multiprocessors, as sm_90:114",
                            chip, known);
}

static tern_result start(const tern_setup *setup, int *device_count) {
    (void)setup;
    return *device_count = COUNT(architectures) * (MOST_UNITS + 1), TERN_RESULT_OK;
}

static tern_result describe(int number, tern_chip *chip) {
    int capability = architectures[number / (MOST_UNITS + 1)].capability;
    int shared_bytes = architectures[number / (MOST_UNITS + 1)].shared_kib << 10;
    chip->limits = (tern_limits){.units = number % (MOST_UNITS + 1),
                                 .shared_bytes = shared_bytes,
                                 .unit_shared_bytes = shared_bytes + 1024,
                                 .reserved_bytes = 1024};
    chip->memory = chip->largest_buffer = UINT64_C(1) << 44;
    snprintf(chip->name, sizeof chip->name, "sm_%d:%d", capability, chip->limits.units);
    snprintf(chip->driver, sizeof chip->driver, "none");
    tern_describe_architecture(capability / 10, capability % 10, chip);
    return TERN_RESULT_OK;
}

static tern_result open_device(int number, void **device) {
    static char stand_in;
    (void)number;
    return *device = &stand_in, TERN_RESULT_OK;
}

static tern_result adopt(void *device, void *pointer, size_t size) {
    (void)device, (void)pointer, (void)size;
    return TERN_RESULT_OK;
}

static tern_result compile(void *device, const tern_chip *chip, const tern_setup *setup,
                           tern_source source, tern_binary *binary) {
    (void)device;
    return tern_nvrtc_compile(setup, 13, chip->arch, source, binary);
}

const tern_backend tern_absent_cuda_backend = {
    .name = "cuda",
    .has_pointers = true,
    .start = start,
    .describe = describe,
    .open = open_device,
    .adopt = adopt,
    .compile = compile,
    .calls = &tern_absent_calls,
};
