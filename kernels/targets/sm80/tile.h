#define TK_TEAM_THREADS 32
#define TK_PANEL TK_PANEL_OF

#include "targets/copies/cp_async.h"

#include "targets/units/mma.h"

#include "targets/units/mma_by_threads.h"

#include "targets/pipelines/lockstep.h"
