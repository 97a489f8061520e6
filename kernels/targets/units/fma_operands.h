/* What both FMA units share. Threads share nothing but memory, so operands go through a room. */
#define TK_HELD_TYPE TK_F32
#define TK_TEAM_ROOM_BYTES(m, n) TK_TILE_BYTES(m, n)
#define TK_OPERAND(name, m, k) tk_operand name[1]
typedef tk_factor tk_operand;

TK_FUNCTION void tk_copy_chunk(tk_tile t, int row, int column, TK_GLOBAL const u8 *from,
                               int bytes) {
    tk_copy_as_floats(tk_address_in(t, row, column), tk_address_in(t, row, column + 4), from,
                      bytes);
}

TK_FUNCTION void tk_operand_from_sums(tk_operand *operand, const float *sums, int m, int n,
                                      TK_LOCAL u8 *room) {
    tk_tile tile = tk_tile_at(room, m, n);
    *operand = tk_factor_of(tile, 0, 0);
    tk_barrier(); /* the room's last use may not be over */
    TK_TILE_EACH (r, TK_ROWS(m))
        TK_TILE_EACH (i, TK_COLUMNS(n) / 4) {
            float four[4];
            tk_widen(TK_TILE_TYPE, 4, tk_narrow(TK_TILE_TYPE, 4, sums + r * TK_COLUMNS(n) + 4 * i),
                     four);
            tk_write_shared(TK_F32, 4, tk_address_in(tile, tk_sums_row(r), tk_sums_column(4 * i)),
                            0, tk_narrow(TK_F32, 4, four));
        }
    tk_barrier();
}

TK_FUNCTION void tk_multiply_operand(float *sums, int m, int n, const tk_operand *a, tk_factor b) {
    tk_multiply(sums, m, n, *a, b);
}

TK_FUNCTION void tk_operand_from_tile(tk_operand *operand, int m, tk_tile tile, int first) {
    *operand = tk_factor_of(tile, 0, first);
}

TK_FUNCTION void tk_store_operand(tk_tile tile, int first, const tk_operand *operand, int m) {
    TK_TILE_EACH (r, TK_ROWS(m))
        TK_TILE_EACH (i, TK_COLUMNS(tile.columns) / 4) {
            int row = tk_sums_row(r), column = tk_sums_column(4 * i);
            TK_LOCAL u8 *from = tk_address_in(operand->tile, operand->first + row, column);
            tk_write_shared(TK_F32, 4, tk_address_in(tile, first + row, column), 0,
                            tk_read_shared(TK_F32, 4, from, 0));
        }
}

#include "targets/units/plain.h"
