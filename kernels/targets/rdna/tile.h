#include "targets/units/wmma.h"

#include "targets/pipelines/staged.h"
