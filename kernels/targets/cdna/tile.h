/* An MI300X or an MI355X deals groups to its chiplets in turn, and each chiplet has its own L2. */
#ifndef __gfx90a__
#define TK_CACHES 8
#endif

#include "targets/units/mfma.h"

#include "targets/pipelines/staged.h"
