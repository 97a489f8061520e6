/* Hopper. Its language layer is Ampere's. */
#include "dialect/sm80/target.h"
