/* There are too many variants to compile them all, and most faults need only two options to meet.
 */
#ifndef TERN_TESTS_GATE_COVER_H
#define TERN_TESTS_GATE_COVER_H

#include "tests/gate/recorder.h"

/* The length of the `#define NAME integer` lines that start a variant's text. */
size_t defines_length(const char *text);

typedef enum { EACH_PAIR, EACH_VALUE } coverage;

/* Chooses the tuned variants, and then others until each (name, value), or each pair of them, that
 * occurs in some variant of an entry occurs in a chosen one. A head's size, and any name with many
 * values, has its values grouped into a few ranges. */
void choose_cover(variant *variants, coverage wanted);

/* The value of one of its constants, or 0 if it has no such one. */
long defined_as(const variant *v, const char *name);

#endif
