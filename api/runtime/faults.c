#include "api/runtime/faults.h"

#include "api/runtime/buffer.h"
#include "api/runtime/device.h"
#include "kernels/faults.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const descriptions[TK_FAULT_KINDS] = {
    [TK_FAULT_ROPE_POSITION] = "tern_rope or its backward met a position outside its table",
    [TK_FAULT_ROPE_SEQUENCE] =
        "tern_rope or its backward met sequence_starts that don't rise from 0 to at most S",
    [TK_FAULT_EMBEDDING_ID] = "tern_embedding or its backward met ids outside the table",
    [TK_FAULT_SCATTER_INDEX] = "tern_scatter or its backward met indices out of range",
    [TK_FAULT_LABEL] = "tern_cross_entropy met labels that are neither a class nor ignore_index",
    [TK_FAULT_ATTENTION_STARTS] =
        "tern_attention or its backward met query_starts or key_starts out of order or range",
    [TK_FAULT_KEY_COUNT] = "tern_attention or its backward met key_counts out of range",
};

static uint32_t all_clear[TK_FAULT_KINDS];

static tern_status clear(tern_buffer *flags) {
    if (flags->memory.host) return memset(flags->memory.host, 0, sizeof all_clear), TERN_OK;
    return TERN_CALL(flags->device, copy_now, (tern_place){.handle = flags->memory.handle},
                     (tern_place){.host = all_clear}, sizeof all_clear);
}

tern_status tern_create_faults(tern_device *device, tern_buffer **flags) {
    tern_buffer *made;
    TERN_TRY(tern_buffer_allocate(device, sizeof all_clear, device->backend->has_pointers, &made));
    tern_status status = clear(made);
    if (status)
        tern_buffer_destroy(made);
    else
        *flags = made;
    return status;
}

tern_status tern_watch_faults(tern_fault_watch *watch, tern_buffer *flags) {
    for (int i = 0; i < watch->count; i++)
        if (watch->flags[i] == flags) return TERN_OK;
    tern_buffer **grown = realloc(watch->flags, (size_t)(watch->count + 1) * sizeof(tern_buffer *));
    if (!grown) return tern_no_host_memory();
    watch->flags = grown;
    watch->flags[watch->count++] = tern_buffer_retain(flags);
    return TERN_OK;
}

void tern_stop_watching(tern_fault_watch *watch) {
    for (int i = 0; i < watch->count; i++) tern_buffer_destroy(watch->flags[i]);
    free(watch->flags);
}

/* Adds what is set to `seen`, and clears it. */
static tern_status take(tern_buffer *flags, uint32_t *seen) {
    uint32_t words[TK_FAULT_KINDS];
    if (flags->memory.host) {
        memcpy(words, flags->memory.host, sizeof words);
    } else {
        TERN_TRY(TERN_CALL(flags->device, copy_now, (tern_place){.host = words},
                           (tern_place){.handle = flags->memory.handle}, sizeof words));
    }
    if (!memcmp(words, all_clear, sizeof words)) return TERN_OK;
    for (int kind = 0; kind < TK_FAULT_KINDS; kind++) seen[kind] |= words[kind];
    return clear(flags);
}

tern_status tern_report_faults(tern_fault_watch *watch, const tern_buffer *kept) {
    uint32_t seen[TK_FAULT_KINDS] = {0};
    for (int i = watch->count - 1; i >= 0; i--) {
        TERN_TRY(take(watch->flags[i], seen));
        if (watch->flags[i] == kept) continue;
        tern_buffer_destroy(watch->flags[i]);
        watch->flags[i] = watch->flags[--watch->count];
    }
    char message[1024] = "";
    for (int kind = 0; kind < TK_FAULT_KINDS; kind++)
        if (seen[kind])
            snprintf(message + strlen(message), sizeof message - strlen(message), "%s; ",
                     descriptions[kind]);
    return *message ? tern_fail(TERN_ERROR_DEVICE_DATA, "%sthe rows affected are NaN or left out",
                                message)
                    : TERN_OK;
}
