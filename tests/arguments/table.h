/* Each op's args struct, as its header describes it. */
#ifndef TERN_TESTS_ARGUMENTS_TABLE_H
#define TERN_TESTS_ARGUMENTS_TABLE_H

#include "tests/support/expect.h"

typedef enum {
    TENSOR,  /* a pointer to one */
    TENSORS, /* to `count` of them */
    REAL,    /* a float or a double */
    REALS,   /* a pointer to `count` floats */
    WHOLE,   /* an integer or an enum */
    TEXT,    /* a string, which the suite tries */
    NESTED   /* a pointer to another struct that starts with its size */
} member_kind;

/* A tensor's traits: the dtypes that it may have, and more. */
enum {
    F32 = 1 << TERN_F32,
    FLOATS = F32 | 1 << TERN_F16 | 1 << TERN_BF16,
    INDICES = 1 << TERN_I32 | 1 << TERN_I64,
    BOOLS = 1 << TERN_BOOL,
    FP8 = 1 << TERN_E4M3 | 1 << TERN_E5M2,
    ANY_DTYPE = FLOATS | FP8 | INDICES | BOOLS | 1 << TERN_I8 | 1 << TERN_U8,

    OUT = 1 << 16,
    OPTIONAL = 1 << 17, /* some call that has it stays valid without it */
    /* An output may be the very view of an input that has the same one of these. */
    PLACE_1 = 1 << 18,
    PLACE_2 = 1 << 19,
    PLACE_3 = 1 << 20,
    PLACES = PLACE_1 | PLACE_2 | PLACE_3,
    /* Tensors with the same one of these have one dtype. */
    ALIKE_1 = 1 << 21,
    ALIKE_2 = 1 << 22,
    ALIKE_3 = 1 << 23,
    ALIKE = ALIKE_1 | ALIKE_2 | ALIKE_3,
    LEADS = 1 << 24,  /* others are held to its shape, so a message may blame them */
    FREE = 1 << 25,   /* it leads, and some calls stay valid if it alone changes shape */
    SINGLE = 1 << 26, /* one element, of any rank */
    SAVED = 1 << 27   /* of a nested struct: its outputs are this call's inputs */
};

typedef struct member {
    const char *name;
    size_t offset, size;
    member_kind kind;
    unsigned traits;
    double low, high; /* of a number, both included. NaN allows all, and NaN too */
    const struct layout_of_args *nested;
} member;

typedef struct layout_of_args {
    size_t size;
    const void *defaults;
    const member *members; /* all after `size`, then one with no name */
} args_layout;

typedef struct {
    const char *name;
    const args_layout *layout;
    /* Whether this call has no use for a member, and may leave it unchecked. NULL if all count. */
    bool (*ignores)(const void *args, const char *member);
} op;

/* Ends in a NULL name. */
extern const op ops[];

/* By the first `length` characters of `name`, or NULL. */
const op *find_op(const char *name, size_t length);

#endif
