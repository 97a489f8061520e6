/* Hopper. Its language layer is Ampere's, but that a launch starts before the last has ended. */
#include "targets/sm80/target.h"

#include "targets/ptx/sm90.h"

#if TK_CLUSTER > 1
#include "targets/sm90/cluster.h"
#endif

/* Only a launch that leaves most of the chip idle lets the next in before its groups end. Behind a
 * larger one, the next one's groups would crowd onto the first multiprocessors to come free. */
#define tk_await_launches tk_await_launches
TK_FUNCTION void tk_await_launches(void) {
    if (tk_groups() <= 32) tk_griddep_launch();
    tk_griddep_wait();
}

#define tk_admit_next_launch tk_griddep_launch
#define tk_prefetch_early tk_bulk_prefetch
#define tk_await_then_admit() (tk_griddep_wait(), tk_griddep_launch())
