/* Which scores count. The rest become -infinity. */
#include "attention/masks.h"
#include "attention/pages.h"
#include "attention/scores.h"

TK_FUNCTION team_rows rows_of(const call *c, const job *j, int team) {
    int first = j->block.first + team * TEAM_M;
    team_rows rows = {first, greatest_index(c, j, first, TEAM_M) + j->low,
                      TK_MIN(least_index(c, first) + j->high + 1, column_count(j)) - COLUMNS};
    /* Queries that don't exist may have any score, but keys that don't would spoil dQ. */
    if (ROWS_ARE_KEYS && first + TEAM_M > row_count(j)) rows.greatest_clear_left = -1;
    return rows;
}

/* The causal corner, the window, and the end of the sequence. */
TK_FUNCTION void hide_edges(float *s, const score_block *b) {
    const job *j = b->j;
    if (b->at.left >= b->rows.least_clear_left && b->at.left <= b->rows.greatest_clear_left) return;
    EACH_ROW (r) {
        head h = j->h;
        int row = b->rows.first + tk_sums_row(r), index = index_of(b->c, row, &h);
        int low = index + j->low, high = TK_MIN(index + j->high, column_count(j) - 1);
        u32 seen = ROWS_ARE_KEYS && row >= row_count(j) ? 0 : (u32)TK_MAX(high - low + 1, 0);
        int past_low = b->at.left + tk_sums_column(0) - low;
        TK_TILE_EACH (i, COLUMNS_HELD) {
            float score = s[AT(r, i)];
            s[AT(r, i)] = (u32)(past_low + tk_columns_apart(i)) < seen ? score : -TK_INFINITY;
        }
    }
}

/* Of a matrix that broadcasts to the scores. */
TK_FUNCTION i64 index_in(const score_block *b, tk_matrix m, position at) {
    return matrix_start(b->c, m, at.h) + (b->j->block.query_start + at.query) * m.row_stride +
           (b->j->block.key_start + at.key) * m.column_stride;
}

/* A thread reads so many elements of the mask at a time. */
#define MASK_RUN \
    (LOADS_MASK_TILES && !ROWS_ARE_KEYS ? TK_MIN(TK_SUMS_RUN, 8 / TK_SIZE(MASK_TYPE)) : 1)

TK_FUNCTION tk_run read_mask(const score_block *b, TK_LOCAL u8 *slot, int r, int i) {
    if (!MASK_TYPE) return tk_zero_run();
    if (!LOADS_MASK_TILES)
        return tk_read(MASK_TYPE, 1, b->c->mask,
                       index_in(b, b->c->p->mask, position_at(b, r, tk_sums_column(i))));
    int row = b->rows.first - b->j->block.first + tk_sums_row(r), column = tk_sums_column(i);
    int byte = (ROWS_ARE_KEYS ? row : column) * TK_SIZE(MASK_TYPE);
    return tk_read_shared(
        MASK_TYPE, MASK_RUN,
        tk_address_in(mask_tile(slot), ROWS_ARE_KEYS ? column : row, byte >> 1) + (byte & 1), 0);
}

/* Tern's own map only sums up the mask, but the user's overrules it. Where each 32 columns lie in
 * one block, a row needs few of its entries. */
TK_FUNCTION int given_kind(const score_block *b, int r, int i) {
    if (!GIVEN_MAP_TYPE) return BLOCK_PARTIAL;
    const int is_aligned =
        !VARLEN && COLUMNS % 32 == 0 && (ROWS_ARE_KEYS ? MAP_QUERIES : MAP_KEYS) % 32 == 0;
    position at = position_at(b, r, is_aligned ? tk_columns_apart(i) / 32 * 32 : tk_sums_column(i));
    return kind_of_block(b->c, at.h, MAP_ROW(b->j->block.query_start + at.query),
                         MAP_COLUMN(b->j->block.key_start + at.key));
}

TK_FUNCTION void apply_mask(float *s, const score_block *b, TK_LOCAL u8 *slot) {
    EACH_ROW (r)
        TK_TILE_EACH (n, COLUMNS_HELD / MASK_RUN) {
            tk_run run = read_mask(b, slot, r, n * MASK_RUN);
            TK_EACH (k, MASK_RUN) {
                int i = n * MASK_RUN + k, kind = given_kind(b, r, i);
                position at = position_at(b, r, tk_sums_column(i));
                float bias = bias_in(run, k), score = s[AT(r, i)];
                int is_hidden = bias == -TK_INFINITY || !users_mask(PLACE_ARGUMENTS(b, at));
                if (MASK_TYPE && MASK_TYPE != TK_BOOL && kind != BLOCK_WHOLE) score += bias;
                s[AT(r, i)] = kind == BLOCK_HIDDEN || (kind == BLOCK_PARTIAL && is_hidden)
                                  ? -TK_INFINITY
                                  : score;
            }
        }
}

TK_FUNCTION int has_bad_page(const score_block *b) {
    const int keys = ROWS_ARE_KEYS ? ROWS : COLUMNS;
    const int pages = (keys + PAGE_SIZE_OR_1 - PAGE_CHUNK + PAGE_SIZE_OR_1 - 1) / PAGE_SIZE_OR_1;
    int first = ROWS_ARE_KEYS ? b->j->block.first : b->at.left, least = 0;
    _Pragma("unroll 8") for (int i = 0; PAGE && i < pages; i++) least |=
        page_of(b->c, b->j->block.sequence, TK_MIN(first + i * PAGE, b->j->block.keys - 1));
    return least < 0;
}

TK_ASSERT(ROWS_HELD <= 64 && COLUMNS_HELD <= 64);

/* A page is bad only for the queries that see it: those behind a window may have been given away.
 */
TK_FUNCTION void spoil_bad_pages(float *s, const score_block *b) {
    u64 is_bad = 0; /* a bit for each of the thread's keys */
    _Pragma("unroll 1") for (int i = 0; i < (ROWS_ARE_KEYS ? ROWS_HELD : COLUMNS_HELD); i++) {
        int key = position_at(b, ROWS_ARE_KEYS ? i : 0, ROWS_ARE_KEYS ? 0 : tk_sums_column(i)).key;
        is_bad |= (u64)(page_of(b->c, b->j->block.sequence, key) < 0) << i;
    }
    int has_spoiled = 0;
    EACH_SCORE (r, i) {
        int spoils = is_bad >> (ROWS_ARE_KEYS ? r : i) & (s[AT(r, i)] != -TK_INFINITY) &
                     (b->rows.first + tk_sums_row(r) < row_count(b->j));
        s[AT(r, i)] = spoils ? TK_NAN : s[AT(r, i)], has_spoiled |= spoils;
    }
    if (has_spoiled) b->c->faults[TK_FAULT_PAGE] = 1;
}

/* `slot` has the mask's tile. `is_suspect` is has_bad_page, found early since it waits for memory.
 */
TK_FUNCTION void mask_scores(float *s, const score_block *b, TK_LOCAL u8 *slot, int is_suspect) {
    if (b->at.is_partial) apply_mask(s, b, slot);
    hide_edges(s, b);
    if (is_suspect) spoil_bad_pages(s, b);
}
