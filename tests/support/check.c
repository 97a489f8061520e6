#include "tests/support/memory.h"

#include <ctype.h>

/* Gives the stream exactly the scratch that it has asked for, poisoned. Returns its buffer. */
static tern_buffer *supply_scratch(test_context *t, test_op op, const void *args) {
    OK(tern_stream_set_preparing(t->stream, true));
    tern_status status = op.call(t->stream, args);
    OK(tern_stream_set_preparing(t->stream, false));
    OK(status);
    if (t->is_dry) return NULL;
    tern_buffer *scratch = poisoned_buffer(t, tern_stream_scratch_needed(t->stream) + GUARD_BYTES);
    OK(tern_stream_set_scratch(t->stream, scratch));
    return scratch;
}

static void run(test_context *t, test_op op, const void *args) {
    OK(op.call(t->stream, args));
    if (t->fault) FAILS(tern_stream_wait(t->stream), TERN_ERROR_DEVICE_DATA, t->fault);
    OK(tern_stream_wait(t->stream));
}

/* Copies the tensor's elements, if it lies in `m`, between two images of that buffer. */
static void copy_elements(const test_memory *m, const tern_tensor *tensor, char *to,
                          const char *from) {
    int64_t count = tensor && tensor->buffer == m->buffer ? element_count(tensor) : 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = ref_locate(tensor, i);
        memcpy(to + at, from + at, tern_dtype_size(tensor->dtype));
    }
}

static void compare(const ref_expectation *expected) {
    const char *wrong = ref_compare(expected);
    if (wrong) FAIL("%s", wrong);
}

void expect_right(ref_expectation *expected) {
    compare(expected);
    ref_discard(expected);
}

static void expect_untouched(test_context *t, const test_memory *m, const ref_expectation *expected,
                             size_t scratch_bytes) {
    size_t size = tern_buffer_size(m->buffer);
    char *allowed = memcpy(test_allocate(t, size), m->before, size);
    memcpy(allowed, m->after, scratch_bytes);
    const tern_tensor *out;
    for (int i = 0; (out = ref_written(expected, i)); i++) copy_elements(m, out, allowed, m->after);
    for (size_t at = 0; at < size; at++)
        if (allowed[at] != m->after[at])
            FAIL("byte %zu of a buffer of %zu changed, and is no output's", at, size);
}

void test_check(test_context *t, test_op op, const void *args) {
    tern_buffer *scratch = supply_scratch(t, op, args);
    if (t->is_dry) return;
    ref_expectation *expected = op.expect(t->stream, args);
    for (test_memory *m = t->memory; m; m = m->next) m->before = read_buffer(t, m->buffer);
    run(t, op, args);
    for (test_memory *m = t->memory; m; m = m->next) {
        m->after = read_buffer(t, m->buffer);
        expect_untouched(t, m, expected,
                         m->buffer == scratch ? tern_stream_scratch_needed(t->stream) : 0);
    }
    compare(expected);

    /* Again, in the stream's own scratch. */
    OK(tern_stream_set_scratch(t->stream, NULL));
    for (test_memory *m = t->memory; m; m = m->next)
        if (m->buffer != scratch) write_buffer(t, m->buffer, m->before);
    run(t, op, args);
    for (test_memory *m = t->memory; m; m = m->next) {
        char *again = read_buffer(t, m->buffer);
        for (int i = 0; i < COUNT(t->unordered); i++)
            copy_elements(m, t->unordered[i], again, m->after);
        if (memcmp(again, m->after, tern_buffer_size(m->buffer)) != 0)
            FAIL("a second run gave other bits");
    }
    if (*t->unordered) compare(expected);
    ref_discard(expected);
}

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '_'; }

bool has_word(const char *text, const char *word) {
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)])) return true;
    return false;
}

void test_check_refusal(test_context *t, tern_status (*call)(tern_stream *, const void *),
                        const void *args, const char *name) {
    for (test_memory *m = t->memory; m; m = m->next) m->before = read_buffer(t, m->buffer);
    tern_status status = call(t->stream, args);
    if (status != TERN_ERROR_INVALID_ARGUMENT)
        FAIL("a bad %s gave %s", name, tern_status_name(status));
    if (!has_word(tern_last_error(), name)) FAIL("\"%s\" doesn't name %s", tern_last_error(), name);
    for (test_memory *m = t->memory; m; m = m->next)
        if (memcmp(read_buffer(t, m->buffer), m->before, tern_buffer_size(m->buffer)) != 0)
            FAIL("a call that was refused for %s wrote something", name);
}
