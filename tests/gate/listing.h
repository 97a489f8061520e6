/* AMD's machine code as text. */
#ifndef TERN_TESTS_GATE_LISTING_H
#define TERN_TESTS_GATE_LISTING_H

#include "backends/backend.h"

typedef struct {
    char text[120]; /* the mnemonic first */
    long target;    /* the instruction that it may branch to, or -1 */
} instruction;

typedef struct {
    instruction *at; /* from malloc */
    long count;
} listing;

/* By comgr, which comes with hipRTC. It is empty if that fails. */
listing disassemble(const char *arch, const tern_binary *binary);

#endif
