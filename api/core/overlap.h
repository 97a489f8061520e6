/* Whether views share memory. Slices of a fused tensor interleave without touching, so comparing
 * ranges isn't enough. A search that grows too long gives up, and says yes. */
#ifndef TERN_API_CORE_OVERLAP_H
#define TERN_API_CORE_OVERLAP_H

#include "api/core/tensor.h"

bool tern_overlaps(const tern_tensor *a, const tern_tensor *b);
bool tern_overlaps_itself(const tern_tensor *tensor);
bool tern_same_view(const tern_tensor *a, const tern_tensor *b);

#endif
