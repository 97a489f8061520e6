/* Keys and values of FP8_TYPE, which forward widens to the tiles' dtype. That is exact, and their
 * scales go into the scores and the output instead.
 *
 * Where copies are asynchronous, a slot gets the bytes as they are, two to an element, and the
 * teams widen them into the room: WIDENS_IN_ROOM. Otherwise the threads that load a tile widen it.
 */
#include "attention/pages.h"
#include "attention/tiles.h"

#define TEAMS_THREADS (TK_TEAMS * TK_TEAM_THREADS)

/* Eight, from two words. */
TK_FUNCTION tk_run widened(u32 low, u32 high) {
    tk_run run = {{low, high}}, halves = tk_zero_run();
    float values[8];
    tk_widen(FP8_TYPE, 8, run, values);
    TK_EACH (i, 4)
        halves.word[i] = tk_widen_fp8(FP8_TYPE == TK_E5M2, (u16)(run.word[i / 2] >> i % 2 * 16));
    return TK_HELD_TYPE == TK_F16 ? halves : tk_narrow(TK_HELD_TYPE, 8, values);
}

/* Eight channels of the sequence's key. What it lacks, or has in a bad page, is 0. */
TK_FUNCTION tk_run read_fp8(const call *c, const job *j, tk_view view, int key, int channel) {
    tk_place at = {{j->h.sample, j->h.kv}, j->block.key_start + key, channel};
    if (key >= j->block.keys) at.outer[0] = -1;
    if (PAGE && key < j->block.keys)
        at.outer[0] = page_of(c, j->block.sequence, key), at.row = index_in_page(key);
    tk_run run = tk_zero_run();
    TK_EACH (i, 8 / FP8_RUN)
        if (at.outer[0] >= 0) {
            tk_run part = tk_read_run(TK_U8, FP8_RUN, view, tk_moved(at, 0, i * FP8_RUN));
            run.word[i * FP8_RUN / 4] |= part.word[0] << i * FP8_RUN % 4 * 8;
            run.word[1] |= part.word[1];
        }
    return run;
}

TK_FUNCTION void load_widened(const call *c, const job *j, tk_tile tile, tk_view view, int first,
                              int channel) {
    const int across = tile.columns / 8, at_once = TK_TEAM_THREADS > 1 && FP8_RUN == 8 ? 4 : 1;
    const int four_words = TK_SIZE(TK_HELD_TYPE);
    _Pragma("unroll 1") for (u32 start = tk_thread(); start < tile.rows * across;
                             start += at_once * TK_THREADS) {
        tk_run runs[4];
        TK_EACH (i, at_once) {
            u32 n = start + i * TK_THREADS;
            runs[i] = read_fp8(c, j, view, first + n / across, channel + n % across * 8);
        }
        TK_EACH (i, at_once) {
            u32 n = start + i * TK_THREADS;
            tk_run wide = widened(runs[i].word[0], runs[i].word[1]), four = wide;
            TK_EACH (half_run, 2) {
                TK_EACH (k, four_words) four.word[k] = wide.word[half_run * four_words + k];
                if (n < tile.rows * across)
                    tk_write_shared(TK_HELD_TYPE, 4,
                                    tk_address_in(tile, n / across, n % across * 8 + 4 * half_run),
                                    0, four);
            }
        }
    }
}

/* How a tile lies in its slot until it is widened. */
TK_FUNCTION tk_tile in_pairs(tk_tile tile) {
    return tk_tile_at(tile.at, tile.rows, tile.columns / 2);
}

/* Neighbouring threads take neighbouring rows, which the swizzle puts in different banks. */
TK_FUNCTION void widen_tile(tk_tile to, tk_tile pairs, u32 thread) {
    const int chunks = to.rows * to.columns / 16,
              each = (chunks + TEAMS_THREADS - 1) / TEAMS_THREADS;
    TK_EACH (batch, (each + 3) / 4) {
        tk_run runs[4];
        u32 first = thread + 4 * batch * TEAMS_THREADS;
        TK_EACH (i, TK_MIN(each - 4 * batch, 4)) {
            u32 n = TK_MIN(first + i * TEAMS_THREADS, chunks - 1);
            runs[i] =
                tk_read_shared(TK_F32, 4, tk_address_in(pairs, n % to.rows, n / to.rows * 8), 0);
        }
        TK_EACH (i, TK_MIN(each - 4 * batch, 4)) {
            u32 n = first + i * TEAMS_THREADS;
            TK_EACH (k, 2)
                if (chunks % TEAMS_THREADS == 0 || n < chunks)
                    tk_write_shared(TK_HELD_TYPE, 8,
                                    tk_address_in(to, n % to.rows, n / to.rows * 16 + 8 * k), 0,
                                    widened(runs[i].word[2 * k], runs[i].word[2 * k + 1]));
        }
    }
}

/* The slot's tile of x as products take it. All teams make the call. Products that run on need V
 * and the next K at once. */
TK_FUNCTION tk_tile ready_tile(tk_ring *ring, TK_LOCAL u8 *slot, int x) {
    tk_tile tile = tile_of(ring, slot, x), wide = tile;
    if (!WIDENS_IN_ROOM || !is_of_keys(x)) return tile;
    TK_LOCAL u8 *room = tk_ring_room(ring);
    wide.at = room + (LOADS_Q_AS_OPERAND ? 0 : TK_TILE_BYTES(ROWS, HEAD)) +
              (TK_OVERLAPS && x == V ? TK_TILE_BYTES(COLUMNS, HEAD) : 0);
    if (TK_HAS_PRODUCER) tk_teams_barrier(); /* in lockstep, the slot came with one */
    /* There are no registers to hold a thread's addresses from step to step. */
    u32 zero = tk_found_anew(ring, room) != room;
    widen_tile(wide, in_pairs(tile), (tk_thread() ^ zero) % TEAMS_THREADS);
    tk_publish_writes();
    tk_teams_barrier();
    return wide;
}
