/* The loads of a job's tiles, from its sequence in each tensor. */
#include "attention/pages.h"
#include "attention/scheduler.h"
#include "attention/widening.h"

#if LOADS_MASK_TILES
#define MASK_PARAMETER , TK_INPUT_PARAMETER(mask_tiles)
#define MASK_VIEW TK_INPUT(mask_tiles)
#else
#define MASK_PARAMETER
#define MASK_VIEW TK_INPUT(q)
#endif

TK_FUNCTION tk_source query_source(const call *c, const job *j, tk_view view, head h, int pitch) {
    tk_place at = place_of(h, pitch, j->block.query_start * rows_per_token(c));
    return tk_source_at(
        ending_at(view, at.row + (ROWS_ARE_KEYS ? j->block.queries : j->block.stop)), at);
}

TK_FUNCTION tk_source key_source(const job *j, tk_view view) {
    tk_place at = {{j->h.sample, j->h.kv}, j->block.key_start, 0};
    return tk_source_at(ending_at(view, at.row + j->block.keys), at);
}

/* A tile of pages comes in chunks of PAGE_CHUNK keys, each of one page. What lies past the
 * sequence's end, or in a bad page, arrives as 0. */
TK_FUNCTION void load_pages(tk_ring *ring, const call *c, const job *j, tk_tile tile, tk_view view,
                            int first, int channel) {
    const int chunks = tile.rows / PAGE_CHUNK, at_once = TK_MIN(chunks & -chunks, 8);
    _Pragma("unroll 1") for (int start = 0; start < chunks; start += at_once) {
        int pages[8];
        TK_EACH (i, at_once) {
            int key = first + (start + i) * PAGE_CHUNK;
            pages[i] = key < j->block.keys ? page_of(c, j->block.sequence, key) : -1;
        }
        TK_EACH (i, at_once) {
            int key = first + (start + i) * PAGE_CHUNK, top = index_in_page(key);
            int rows = pages[i] < 0 ? 0 : TK_MIN(j->block.keys - key + top, view.layout.rows);
            tk_place at = {{TK_MAX(pages[i], 0), j->h.kv}, 0, 0};
            tk_load_rows(ring, tile, (start + i) * PAGE_CHUNK, PAGE_CHUNK,
                         tk_source_at(tk_first_rows(view, rows), at), top, channel);
        }
    }
}

/* Of K or V, from the sequence's key `first` on. */
TK_FUNCTION void load_keys(tk_ring *ring, const call *c, const job *j, tk_tile tile, tk_view view,
                           int first, int channel) {
    if (WIDENS_IN_ROOM) tile = in_pairs(tile);
    if (FP8_TYPE && !WIDENS_IN_ROOM)
        load_widened(c, j, tile, view, first, channel);
    else if (PAGE)
        load_pages(ring, c, j, tile, view, first, channel);
    else
        tk_load_tile(ring, tile, key_source(j, view), first, channel, 0);
}

TK_FUNCTION void load_mask(tk_ring *ring, const call *c, const job *j, TK_LOCAL u8 *slot,
                           tk_view view, head h, int left) {
    tk_place at = {{h.sample, query_head_of(c, h)}, 0, 0};
    tk_load_tile(ring, mask_tile(slot), tk_source_at(view, at),
                 ROWS_ARE_KEYS ? left : j->block.first,
                 (ROWS_ARE_KEYS ? j->block.first : left) / 2 * TK_SIZE(MASK_TYPE), 0);
}

TK_FUNCTION void load_dropout_hashes(tk_ring *ring, const call *c, TK_LOCAL u8 *slot, int left) {
    tk_load_words(ring, words_of(ring, slot, COLUMNS), c->scratch + c->p->dropout_hashes_at + left,
                  COLUMNS);
}
