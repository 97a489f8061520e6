#include "api/ops/targets/datapath.h"

extern const tern_target tern_sm90, tern_sm120, tern_sm80, tern_sm86, tern_cdna4, tern_cdna3,
    tern_cdna, tern_rdna4, tern_rdna3, tern_portable;

const tern_target *const tern_targets[] = {&tern_sm90,  &tern_sm120,    &tern_sm80, &tern_sm86,
                                           &tern_cdna4, &tern_cdna3,    &tern_cdna, &tern_rdna4,
                                           &tern_rdna3, &tern_portable, NULL};

const tern_datapath *tern_next_datapath(const tern_limits *limits, int dtype,
                                        const tern_datapath *after) {
    const tern_datapath *const *path = limits->target->datapaths;
    while (after && *path++ != after) continue;
    while (*path &&
           !((*path)->unit->dtypes >> dtype & 1 && (*path)->unit->is_for_cpus == limits->is_cpu))
        path++;
    return *path;
}
