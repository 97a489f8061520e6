#define TK_TEAM_THREADS 128
#define TK_PANEL TK_PANEL_OF

#include "targets/units/mma.h"

#include "targets/pipelines/producer.h"

#include "targets/copies/tma.h"
