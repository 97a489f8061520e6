/* Finds the main loop of an AMD kernel, and what a step of it costs. */
#ifndef TERN_TESTS_GATE_LOOP_H
#define TERN_TESTS_GATE_LOOP_H

#include "tests/gate/listing.h"

/* All 0 if no loop has matrix instructions. */
typedef struct {
    int instructions, products; /* of a step; the second are its matrix instructions */
    int narrow_reads;           /* of shared memory, by one or two bytes */
    int early_waits;    /* for a tile's load, before the matrix instructions that should hide it */
    int matrix_percent; /* of the step's cycles, at gfx942's rates */
} main_loop;

/* Of all loops, the one that matrix instructions fill most. Its *step* is the way round it that has
 * the most matrix instructions, tiles' loads, addresses and atomics, and the least else. So it
 * takes no branch for an edge or a rare case, and goes round an inner loop once. */
main_loop read_main_loop(listing code);

bool is_product(const instruction *i);

#endif
