/* A user's kernel and its host each state the tiles, and can disagree. The ring would then wait for
 * bytes that never come, or be overwritten. So such a load is left out, and reported. */
#include "common/faults.h"

#if TK_CHECKS_TILES
#define TK_CHECK_PARAMETERS(name) TK_GLOBAL u32 *name##_faults, i32 name##_tile
#define TK_INPUT_PARAMETER(name) TK_SOURCE_PARAMETER(name), TK_CHECK_PARAMETERS(name)
#define TK_OUTPUT_PARAMETER(name) TK_SINK_PARAMETER(name), TK_CHECK_PARAMETERS(name)
#define TK_INPUT(name) tk_checked_view(TK_SOURCE_VIEW(name), name##_faults, name##_tile)
#define TK_OUTPUT(name) tk_checked_view(TK_SINK_VIEW(name), name##_faults, name##_tile)

TK_FUNCTION tk_view tk_checked_view(tk_view view, TK_GLOBAL u32 *faults, int tile_shape) {
    view.faults = faults, view.tile_shape = tile_shape;
    return view;
}

typedef struct {
    tk_source source;
    TK_GLOBAL u32 *faults;
    int tile_shape;
} tk_checked_source;

TK_FUNCTION tk_checked_source tk_checked_source_at(tk_view view, tk_place at) {
    tk_checked_source checked = {tk_source_at(view, at), view.faults, view.tile_shape};
    return checked;
}

TK_FUNCTION int tk_has_place(tk_ring *ring, tk_tile tile) {
    u32 bytes = TK_TILE_BYTES(tile.rows, tile.columns),
        in_slot = (u32)(tile.at - tk_claimed_slot(ring)),
        in_room = (u32)(tile.at - tk_ring_room(ring));
    return (u64)in_slot + bytes <= TK_SLOT_BYTES || (u64)in_room + bytes <= TK_ROOM_BYTES;
}

TK_FUNCTION void tk_load_checked_tile(tk_ring *ring, tk_tile tile, tk_checked_source s, int top,
                                      int left, int is_for_cluster) {
    int has_shape = s.tile_shape == TK_TILE_SHAPE(tile.rows, tile.columns);
    if (has_shape && tk_has_place(ring, tile))
        tk_load_tile(ring, tile, s.source, top, left, is_for_cluster);
    else
        s.faults[has_shape ? TK_FAULT_TILE_PLACE : TK_FAULT_TILE_SHAPE] = 1;
}

#define tk_source tk_checked_source
#define tk_source_at tk_checked_source_at
#define tk_load_tile tk_load_checked_tile
#else
#define TK_INPUT_PARAMETER TK_SOURCE_PARAMETER
#define TK_OUTPUT_PARAMETER TK_SINK_PARAMETER
#define TK_INPUT TK_SOURCE_VIEW
#define TK_OUTPUT TK_SINK_VIEW
#endif
