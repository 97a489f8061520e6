/* Chips as their backends would describe them, for tests that plan without them. */
#ifndef TERN_TESTS_CHIPS_H
#define TERN_TESTS_CHIPS_H

#include "backends/backend.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): a string in parentheses fills no array */
#define NVIDIA_CHIP(its_name, its_arch, multiprocessors, kib, maps)              \
    {                                                                            \
        .name = its_name, .arch = its_arch, .has_tensor_maps = maps, .limits = { \
            NULL,                                                                \
            false,                                                               \
            multiprocessors,                                                     \
            1024,                                                                \
            (kib) << 10,                                                         \
            ((kib) + 1) << 10,                                                   \
            1024                                                                 \
        }                                                                        \
    }
#define OTHER_CHIP(its_name, its_arch, cpu, units, threads, kib)       \
    {                                                                  \
        .name = its_name, .arch = its_arch, .is_cpu = cpu, .limits = { \
            NULL,                                                      \
            cpu,                                                       \
            units,                                                     \
            threads,                                                   \
            (kib) << 10,                                               \
            (kib) << 10,                                               \
            0                                                          \
        }                                                              \
    }
#define RADEON(its_name, its_arch, units)               \
    {                                                   \
        .name = its_name, .arch = its_arch, .limits = { \
            NULL,                                       \
            false,                                      \
            units,                                      \
            1024,                                       \
            64 << 10,                                   \
            128 << 10,                                  \
            0                                           \
        }                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static const tern_chip a100 = NVIDIA_CHIP("A100", "sm_80", 108, 163, false);
static const tern_chip rtx_3090 = NVIDIA_CHIP("RTX 3090", "sm_86", 82, 99, false);
static const tern_chip h100 = NVIDIA_CHIP("H100", "sm_90a", 132, 227, true);
static const tern_chip rtx_5090 = NVIDIA_CHIP("RTX 5090", "sm_120a", 170, 99, true);
static const tern_chip mi210 = OTHER_CHIP("MI210", "gfx90a", false, 104, 1024, 64);
static const tern_chip mi300x = OTHER_CHIP("MI300X", "gfx942", false, 304, 1024, 64);
static const tern_chip rx_7900 = RADEON("RX 7900 XTX", "gfx1100", 48);
static const tern_chip rx_9070 = RADEON("RX 9070 XT", "gfx1201", 32);
static const tern_chip small_gpu = OTHER_CHIP("a small GPU", "", false, 8, 256, 32);
static const tern_chip some_cpu = OTHER_CHIP("a CPU", "", true, 4, 4096, 256);

#endif
