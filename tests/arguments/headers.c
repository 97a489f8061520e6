/* The tests keep up with the public headers. */
#include "tests/arguments/tests.h"

/* NOLINTNEXTLINE(misc-no-recursion): as deep as structs nest */
static void expect_no_gaps(const char *name, const args_layout *layout) {
    size_t end = sizeof(size_t);
    for (const member *m = layout->members; m->name; end += m++->size) {
        if (m->offset != end) FAIL("the table lacks what comes before %s in %s", m->name, name);
        if (m->nested) expect_no_gaps(m->name, m->nested);
    }
    if (end != layout->size) FAIL("the table lacks the last member of %s", name);
}

TEST(table_has_every_member) {
    for (const op *o = ops; o->name; o++) expect_no_gaps(o->name, o->layout);
}
