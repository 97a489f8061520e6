#ifndef TERN_TESTS_DRIVERS_DRIVERS_H
#define TERN_TESTS_DRIVERS_DRIVERS_H

#include "tests/drivers/tap.h"
#include "tests/support/expect.h"

/* The backend under test. */
extern const char *backend;
bool backend_is(const char *name);

/* A backend starts once in a process, so each test gets its own. It runs for `backends`. */
#define TEST(backends, name)                                         \
    static void name(void);                                          \
    __attribute__((constructor)) static void register_##name(void) { \
        add_test(backends, #name, name);                             \
    }                                                                \
    static void name(void)
#define ALL "cuda hip opencl"
void add_test(const char *backends, const char *name, void (*body)(void));

/* Runs `body` in a process of its own, and gives its exit status. */
int in_child(void (*body)(void));

#define EXPECT(condition) ((condition) ? (void)0 : FAIL("expected %s", #condition))

/* A scenario is a short program that stops at the first failure, and checks its own results. */
typedef struct workspace workspace;
typedef tern_status scenario(workspace *r);
scenario open_a_device, transfer, order_by_events, rotate, replay_a_graph, wrap_natives, multiply,
    run_a_user_kernel;

/* Runs a scenario on the device, and destroys all that it made. */
tern_status run_scenario(scenario *body, tern_device *device);

/* `cache_limit` may be NULL. */
tern_device *open_device(const char *cache_limit);

#endif
