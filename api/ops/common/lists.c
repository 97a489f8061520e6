#include "api/ops/common/lists.h"

#include "api/core/overlap.h"

#include <stdlib.h>

typedef struct {
    uintptr_t space;
    uint64_t start, end;
    const tern_list *list;
    int entry;
} extent;

static int by_place(const void *left, const void *right) {
    const extent *a = left, *b = right;
    if (a->space != b->space) return a->space < b->space ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

static extent *add_extents(extent *next, const tern_list *list) {
    for (int i = 0; list->tensors && i < list->count; i++) {
        const tern_tensor *t = &list->tensors[i];
        int64_t low, high;
        if (!t->buffer || !tern_element_count(t) || !tern_byte_span(t, &low, &high)) continue;
        uint64_t zero = t->buffer->address + t->offset;
        *next++ = (extent){(uintptr_t)t->buffer->space, zero + (uint64_t)low, zero + (uint64_t)high,
                           list, i};
    }
    return next;
}

static tern_status check_pair(const extent *a, const extent *b) {
    TERN_REQUIRE((!a->list->is_output && !b->list->is_output) ||
                     !tern_overlaps(&a->list->tensors[a->entry], &b->list->tensors[b->entry]),
                 "%s[%d] overlaps %s[%d]; expected separate memory", a->list->name, a->entry,
                 b->list->name, b->entry);
    return TERN_OK;
}

tern_status tern_check_apart(tern_plan *plan, const tern_list *lists, int count) {
    size_t most = 1; /* so that there is an array to sort */
    for (int i = 0; i < count; i++) most += (size_t)lists[i].count;
    extent *extents = tern_host_room(plan, most * sizeof *extents), *end = extents;
    if (!extents) return TERN_ERROR_OUT_OF_MEMORY;
    for (int i = 0; i < count; i++) end = add_extents(end, &lists[i]);
    qsort(extents, (size_t)(end - extents), sizeof *extents, by_place);
    for (const extent *a = extents; a < end; a++)
        for (const extent *b = a + 1; b < end && b->space == a->space && b->start < a->end; b++)
            TERN_TRY(check_pair(a, b));
    return TERN_OK;
}
