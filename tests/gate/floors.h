/* The least that matrix instructions must fill of the main loops on gfx942, by the count in loop.c.
 */
#ifndef TERN_TESTS_GATE_FLOORS_H
#define TERN_TESTS_GATE_FLOORS_H

#include "tests/gate/recorder.h"

/* In percent, or 0 for a kernel that has none. */
int floor_of(const chip *c, const variant *v);

/* Says so if a floor is that of no tuned kernel, and so holds nothing. */
bool are_floors_in_use(const chip *c, const variant *variants);

#endif
