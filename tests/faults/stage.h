/* The backend that a test runs on, inside the flaky one. */
#ifndef TERN_TESTS_FAULTS_STAGE_H
#define TERN_TESTS_FAULTS_STAGE_H

#include "tests/faults/flaky.h"
#include "tests/faults/heap.h"
#include "tests/faults/mock.h"
#include "tests/suite/suite.h"

typedef struct {
    const char *name;
    const mock_chip *chip; /* NULL for a real device */
    const tern_backend *backend;
    tern_device_options options;
} stage_state;

extern stage_state stage;

/* With no disk cache, and a device that finishes nothing until it is waited for. */
void stage_mock(const mock_chip *chip);

/* The device that TERN_BACKEND chose. */
void stage_real_device(void);

tern_status stage_open(tern_device **opened);

/* Counts what is alive, and from then on counts host memory. */
typedef struct {
    census objects;
    heap_state heap;
} baseline;
baseline begin_watching(void);

/* Stops. Returns the kind of thing that is not as many as it was, or NULL. */
const char *end_watching(baseline before);

/* A test runs on the mock. A REAL_TEST runs instead if the program is asked for a real device. */
void register_fault_test(const char *name, CMUnitTestFunction body, bool is_real);
#define TEST_ON(name, is_real)                                       \
    static void name(void **);                                       \
    __attribute__((constructor)) static void register_##name(void) { \
        register_fault_test(#name, name, is_real);                   \
    }                                                                \
    static void name(__attribute__((unused)) void **state)
#define MOCK_TEST(name) TEST_ON(name, false)
#define REAL_TEST(name) TEST_ON(name, true)

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define EACH_MOCK_CHIP(chip) \
    for (const mock_chip *chip = mock_chips; chip < mock_chips + MOCK_CHIPS; chip++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
