/* The suite `widths`: norms, softmax and losses from a head's width to a vocabulary's, on 2^26
 * elements or about that many, and three models' heads with their loss. */
#include "bench/harness/fixture.h"
#include "bench/workloads/families.h"

/* clang-format off */
#define SIZES(width) {"rows", (1 << 26) / (width), 32}, {"width", width, 256}
#define BOTH(name, family, width) \
    {"widths_" name "_" #width "_fwd", &(family), FORWARD, {SIZES(width)}}, \
    {"widths_" name "_" #width "_bwd", &(family), BACKWARD, {SIZES(width)}}
#define LOSS(width, kind, passes) \
    {"widths_cross_entropy_" #width "_" kind, &cross_entropy_family, passes, \
     {SIZES(width), {"labels_below", width, 256}}}
#define ALL(width) \
    BOTH("rmsnorm", rms_norm_family, width), BOTH("layer_norm", layer_norm_family, width), \
    BOTH("softmax", softmax_family, width), LOSS(width, "fwd", FORWARD), \
    LOSS(width, "grad", BOTH_PASSES)
#define HEAD(name, width, classes) \
    {"widths_linear_loss_" name "_grad", &linear_loss_family, BOTH_PASSES, \
     {{"width", width, 64}, {"classes", classes, 256}}}

static const workload rows[] = {
    ALL(128), ALL(2048), ALL(8192), ALL(32768), ALL(131072), ALL(262144),
    HEAD("llama3_1b", 2048, 128256), HEAD("qwen3_4b", 2560, 151936), HEAD("gemma3_1b", 1152, 262144),
};
/* clang-format on */

const suite widths_suite = {"widths", rows, COUNT_OF(rows)};
