#include "api/runtime/faults.h"

#include "api/runtime/buffer.h"
#include "api/runtime/device.h"
#include "kernels/common/faults.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const descriptions[TK_FAULT_KINDS] = {
    [TK_FAULT_ROPE_POSITION] = "tern_rope or its backward met a position outside its table",
    [TK_FAULT_ROPE_SEQUENCE] =
        "tern_rope or its backward met sequence_starts that don't rise from 0 to at most S",
    [TK_FAULT_EMBEDDING_ID] = "tern_embedding or its backward met ids outside the table",
    [TK_FAULT_SCATTER_INDEX] = "tern_scatter or its backward met indices out of range",
    [TK_FAULT_LABEL] =
        "tern_cross_entropy or its linear form met labels out of range, and not ignore_index",
    [TK_FAULT_ATTENTION_STARTS] =
        "tern_attention or its backward met query_starts or key_starts out of order or range",
    [TK_FAULT_KEY_COUNT] = "tern_attention or its backward met key_counts out of range",
    [TK_FAULT_PAGE] = "tern_attention or its backward met a page_table with a page out of range",
    [TK_FAULT_GROUP_ENDS] = "tern_gemm met group_ends out of order or range",
    [TK_FAULT_GROUP_INDEX] = "tern_pack_weight met a group_index whose groups have other sizes",
    [TK_FAULT_WEIGHT_VALUE] =
        "tern_pack_weight met values, a scale or a zero_point out of range, or NaN",
    [TK_FAULT_EXPERT] = "tern_dispatch or tern_route_backward met indices of no expert",
    [TK_FAULT_EXPERT_PLACE] = "tern_combine or its backward met places out of range",
    [TK_FAULT_SAMPLING] = "tern_sample met a row whose settings are out of range",
    [TK_FAULT_TILE_SHAPE] = "a kernel loaded a tile of another shape than its argument's `tile`",
    [TK_FAULT_TILE_PLACE] = "a kernel loaded a tile that its tern_kernel_tiles has no place for",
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

void tern_stop_watching(tern_fault_watch *watch) {
    for (int i = 0; i < watch->count; i++) tern_buffer_destroy(watch->flags[i]);
    free(watch->flags);
    tern_buffer_destroy(watch->own);
}

/* Moves what is set into the watch. Streams that replayed one graph may do so at once. */
static tern_status take(tern_fault_watch *watch, tern_buffer *flags) {
    _Atomic uint32_t copy[TK_FAULT_KINDS], *words = flags->memory.host ? flags->memory.host : copy;
    if (words == copy)
        TERN_TRY(TERN_CALL(flags->device, copy_now, (tern_place){.host = (void *)copy},
                           (tern_place){.handle = flags->memory.handle}, sizeof copy));
    uint32_t kinds = 0;
    for (int kind = 0; kind < TK_FAULT_KINDS; kind++)
        if (words[kind] && atomic_exchange(&words[kind], 0)) kinds |= 1u << kind;
    watch->unreported |= kinds;
    return kinds && words == copy ? clear(flags) : TERN_OK;
}

/* Stops watching all but the stream's own flags, which a graph that the caller captured may set at
 * any time. */
static tern_status take_all(tern_fault_watch *watch) {
    for (int i = watch->count - 1; i >= 0; i--) {
        TERN_TRY(take(watch, watch->flags[i]));
        if (watch->flags[i] == watch->own) continue;
        tern_buffer_destroy(watch->flags[i]);
        watch->flags[i] = watch->flags[--watch->count];
    }
    return TERN_OK;
}

/* A program that waits only for events would otherwise keep the flags of every graph it made. */
static tern_status thin_out(tern_fault_watch *watch) {
    enum { MANY = 64, TOO_MANY = 1024 };
    if (watch->count < MANY) return TERN_OK;
    bool idle = true;
    TERN_TRY(watch->count < TOO_MANY ? TERN_CALL(watch->device, stream_poll, watch->stream, &idle)
                                     : TERN_CALL(watch->device, stream_wait, watch->stream));
    return idle ? take_all(watch) : TERN_OK;
}

tern_status tern_watch_faults(tern_fault_watch *watch, tern_buffer *flags) {
    for (int i = 0; i < watch->count; i++)
        if (watch->flags[i] == flags) return TERN_OK;
    /* A graph's flags come only to a stream that isn't being captured, which a poll would spoil. */
    if (flags != watch->own) TERN_TRY(thin_out(watch));
    tern_buffer **grown = realloc(watch->flags, (size_t)(watch->count + 1) * sizeof(tern_buffer *));
    if (!grown) return tern_no_host_memory();
    watch->flags = grown;
    watch->flags[watch->count++] = tern_buffer_retain(flags);
    return TERN_OK;
}

tern_status tern_report_faults(tern_fault_watch *watch) {
    TERN_TRY(take_all(watch));
    uint32_t kinds = watch->unreported;
    if (!kinds) return TERN_OK;
    watch->unreported = 0;
    char message[2048] = "";
    for (int kind = 0; kind < TK_FAULT_KINDS; kind++)
        if (kinds >> kind & 1)
            snprintf(message + strlen(message), sizeof message - strlen(message), "%s; ",
                     descriptions[kind]);
    return tern_fail(TERN_ERROR_DEVICE_DATA, "%sthe rows affected are NaN or left out", message);
}
