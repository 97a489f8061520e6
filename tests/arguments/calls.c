#include "tests/arguments/calls.h"

#include "tests/cases/cases.h"
#include "tests/support/memory.h"

#include <inttypes.h>
#include <stdio.h>

struct seeds seeds;

static char case_name[96];
static void (*visitor)(call *);

const char *current_case(void) { return case_name; }

void set_real(const argument *a, double value) {
    memcpy(a->value, a->size == sizeof value ? (void *)&value : &(float){(float)value}, a->size);
}

void set_whole(const argument *a, int64_t value) {
    memcpy(a->value, a->size == sizeof value ? (void *)&value : &(int32_t){(int32_t)value},
           a->size);
}

/* Of its exact size, so that ASan sees a read past its end. */
static void *duplicate(test_context *t, const void *bytes, size_t size) {
    return memcpy(test_allocate(t, size), bytes, size);
}

static size_t list_length(const args_layout *layout, const char *args) {
    const member *m = layout->members;
    while (!strstr(m->name, "count")) m++;
    return (size_t)(*(const int32_t *)(args + m->offset));
}

static void add_argument(call *c, argument a) {
    if (c->count == MOST_ARGUMENTS) FAIL_CALL("%s has too many arguments", c->op->name);
    if (!is_tensor(&a) || ((tern_tensor *)a.value)->dtype) c->arguments[c->count++] = a;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as structs nest */
static void *copy_struct(call *c, const args_layout *layout, const void *original, bool is_saved) {
    char *copy = duplicate(c->test, original, layout->size);
    for (const member *m = layout->members; m->name; m++) {
        void *slot = copy + m->offset;
        argument a = {m,    is_saved ? m->traits & ~(OUT | PLACES) : m->traits, slot, slot, m->size,
                      false};
        if (m->kind == REAL || m->kind == WHOLE) {
            add_argument(c, a);
            continue;
        }
        void **pointer = slot;
        if (!*pointer || m->kind == TEXT) continue;
        a.size = m->kind == NESTED  ? m->nested->size
                 : m->kind == REALS ? sizeof(float)
                                    : sizeof(tern_tensor);
        size_t count = m->kind == TENSORS || m->kind == REALS ? list_length(layout, copy) : 1;
        *pointer = m->kind == NESTED ? copy_struct(c, m->nested, *pointer, m->traits & SAVED)
                                     : duplicate(c->test, *pointer, count * a.size);
        for (size_t i = 0; i < count; i++)
            a.value = (char *)*pointer + i * a.size, add_argument(c, a);
    }
    return copy;
}

call *copy_call(test_context *t, const call *original) {
    call *c = test_allocate(t, sizeof *c);
    c->test = t, c->op = original->op, c->function = original->function, c->count = 0;
    c->args = copy_struct(c, c->op->layout, original->args, false);
    EACH_ARGUMENT(a, c) a->is_ignored = c->op->ignores && c->op->ignores(c->args, a->member->name);
    return c;
}

/* Stands in for test_check: see CMakeLists.txt. An op's message says which it is. */
void __wrap_test_check(test_context *t, test_op checked, const void *args);
void __wrap_test_check(test_context *t, test_op checked, const void *args) {
    REFUSES(checked.call(NULL, args), "stream is NULL");
    REFUSES(checked.call(t->stream, NULL), "args is NULL");
    const op *found = find_op(tern_last_error(), strcspn(tern_last_error(), ":"));
    if (!found) FAIL_CALL("the table lacks the op of \"%s\"", tern_last_error());
    call *c = copy_call(t, &(call){.op = found, .function = checked.call, .args = (void *)args});
    if (make_call(c)) FAIL_CALL("%s", tern_last_error());
    visitor(c);
}

void for_each_call(void (*visit)(call *)) {
    visitor = visit;
    for (const case_family *family = case_families; family->name; family++)
        for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
            snprintf(case_name, sizeof case_name, "%s, seed %" PRIu64, family->name, seed);
            test_context t = test_begin(stage.stream);
            t.is_dry = true, t.is_tiny = false;
            family->run(&t, seed);
            test_end(&t);
        }
}
