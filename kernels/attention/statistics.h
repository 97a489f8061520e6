/* Backward's work on each score, with the statistics of its query. If the queries are the job's
 * rows, those are in registers. If they are its columns, they come with each slot, as `words`. */
#include "attention/backward_loads.h"
#include "attention/masking.h"
#include "attention/sinks.h"

/* A thread's queries then have one block of statistics: two are always within 16 rows. */
TK_ASSERT(ROWS_ARE_KEYS || COLUMNS % TEAM_M == 0 || (ROWS_HELD <= 2 && TEAM_M == TK_BAND));

/* Keys have only their dropout hashes. */
typedef struct {
    u32 of[4][ROWS_HELD], has_huge_lse;
} row_stats;

TK_FUNCTION void read_row_stats(row_stats *stats, const call *c, const job *j, team_rows rows) {
    TK_GLOBAL const u32 *words =
        stats_of(c, j, j->h, TK_MIN(rows.first + tk_sums_row(0), j->block.queries - 1));
    if (!ROWS_ARE_KEYS) stats->has_huge_lse = tk_arrived(words[STAT_KINDS * COLUMNS]);
    EACH_ROW (r) {
        int row = rows.first + tk_sums_row(r);
        /* The last kind is what a job that FINDS_SUMS has yet to write. */
        TK_EACH (kind, ROWS_ARE_KEYS ? 0 : STAT_KINDS - FINDS_SUMS)
            stats->of[kind][r] = tk_arrived(words[kind * COLUMNS + (u32)row % COLUMNS]);
        if (ROWS_ARE_KEYS && DROPS)
            stats->of[STAT_DROPOUT_HASH][r] = dropout_column_factor(c->seed, row);
    }
}

/* dS is multiplied by the derivatives of modify_scores. There are no registers to keep those while
 * P is found, so unless the mask's gradient needs dS without them, they go into dP at once. */
#define CHAINS_EARLY (NEEDS_DS && HAS_DERIVATIVE && !DMASK_TYPE)

/* What P needs. Shared memory is slow to answer beside products, so where there are registers for
 * it, it is read before their end. */
#define READS_EARLY (COLUMNS <= 64 && !CHAINS_EARLY)
typedef struct {
    u32 lse[COLUMNS_HELD], is_exact;
} column_stats;

TK_FUNCTION void read_column_stats(column_stats *columns, const row_stats *stats,
                                   TK_LOCAL const u8 *words) {
    u32 has_huge_lse =
        ROWS_ARE_KEYS ? ((TK_LOCAL const u32 *)words)[STAT_KINDS * COLUMNS] : stats->has_huge_lse;
    columns->is_exact = TK_TILE_TYPE == TK_F32 || has_huge_lse;
    if (ROWS_ARE_KEYS && READS_EARLY) read_columns(words, STAT_LSE, columns->lse);
}

/* For score i of row r. */
#define QUERY_STAT(kind, of_columns, r, i) \
    tk_float(ROWS_ARE_KEYS ? (of_columns)[i] : stats->of[kind][r])

/* Turns S into P = exp(S - lse). Usually lse is in base 2, and that takes one multiply-add. The
 * exact way has it in base e, and rounds as forward did, so that a huge maximum gets an exponent of
 * 0. f32 has the time for that always. */
TK_FUNCTION void find_p(float *s, const call *c, const row_stats *stats, column_stats *columns,
                        TK_LOCAL const u8 *words) {
    const int divides = RENORMALISES && !FINDS_SUMS;
    if (columns->is_exact) {
        u32 log_sums[COLUMNS_HELD];
        tk_pin_sums(s, TEAM_M, COLUMNS); /* or both ways' reads would be joined, and held */
        if (ROWS_ARE_KEYS && !READS_EARLY) read_columns(words, STAT_LSE, columns->lse);
        if (ROWS_ARE_KEYS && divides) read_columns(words, STAT_LOG_SUM, log_sums);
        EACH_SCORE (r, i) {
            float lse = QUERY_STAT(STAT_LSE, columns->lse, r, i),
                  score = s[AT(r, i)] * scale_left(c);
            s[AT(r, i)] = tk_fast_exp2((tk_min(score, lse) - lse) * LOG2_E -
                                       (divides ? QUERY_STAT(STAT_LOG_SUM, log_sums, r, i) : 0));
        }
    } else {
        if (ROWS_ARE_KEYS && !READS_EARLY) read_columns(words, STAT_LSE, columns->lse);
        EACH_SCORE (r, i)
            s[AT(r, i)] = tk_fast_exp2(tk_fma(s[AT(r, i)], scale_left(c) * LOG2_E,
                                              -QUERY_STAT(STAT_LSE, columns->lse, r, i)));
    }
}

/* dP - delta takes no registers at the step's end if the product starts from -delta. That delays
 * the product, so small tiles don't. */
#define STARTS_FROM_DELTA (NEEDS_DS && TK_OVERLAPS && !DROPS && HEAD + COLUMNS > 128)

TK_FUNCTION void start_from_delta(float *dp, const row_stats *stats, TK_LOCAL const u8 *words) {
    u32 deltas[COLUMNS_HELD];
    if (ROWS_ARE_KEYS) read_columns(words, STAT_MINUS_DELTA, deltas);
    EACH_SCORE (r, i) dp[AT(r, i)] = QUERY_STAT(STAT_MINUS_DELTA, deltas, r, i);
    tk_pin_sums(dp, TEAM_M, COLUMNS);
}

#define LESS_DELTA(x, r, i) \
    (STARTS_FROM_DELTA ? (x) : (x) + QUERY_STAT(STAT_MINUS_DELTA, deltas, r, i))

/* The user's derivative may be anything where the score is hidden. */
TK_FUNCTION float chained(float weight, float derivative) {
    return HAS_SCORE_FUNCTION && weight == 0 ? 0 : weight * derivative;
}

/* Turns dP into (dP - delta) * derivative. */
TK_FUNCTION void chain_early(float *dp, const float *derivatives, const call *c,
                             const row_stats *stats, TK_LOCAL const u8 *words) {
    u32 deltas[COLUMNS_HELD], hashes[COLUMNS_HELD];
    if (ROWS_ARE_KEYS) read_columns(words, STAT_MINUS_DELTA, deltas);
    if (DROPS) read_columns(words, ROWS_ARE_KEYS ? STAT_DROPOUT_HASH : 0, hashes);
    EACH_SCORE (r, i) {
        float kept = DROPS ? dropped(c, stats->of[STAT_DROPOUT_HASH][r], hashes[i], dp[AT(r, i)])
                           : dp[AT(r, i)];
        dp[AT(r, i)] = LESS_DELTA(kept, r, i) * derivatives[AT(r, i)];
    }
}

/* Turns dP into dS = P (dP - delta), and applies dropout to P. Both still lack dropout's factor, by
 * which delta has been divided. */
TK_FUNCTION void find_ds(float *dp, float *p, const call *c, const row_stats *stats,
                         TK_LOCAL const u8 *words) {
    u32 deltas[COLUMNS_HELD], hashes[COLUMNS_HELD];
    if (ROWS_ARE_KEYS) read_columns(words, STAT_MINUS_DELTA, deltas);
    if (DROPS) read_columns(words, ROWS_ARE_KEYS ? STAT_DROPOUT_HASH : 0, hashes);
    EACH_SCORE (r, i) {
        float whole = p[AT(r, i)];
        float kept = DROPS ? dropped(c, stats->of[STAT_DROPOUT_HASH][r], hashes[i], whole) : whole;
        if (FINDS_DV) p[AT(r, i)] = kept;
        if (CHAINS_EARLY)
            dp[AT(r, i)] = chained(whole, dp[AT(r, i)]);
        else if (NEEDS_DS)
            dp[AT(r, i)] = DROPS ? tk_fma(kept, dp[AT(r, i)],
                                          whole * QUERY_STAT(STAT_MINUS_DELTA, deltas, r, i))
                                 : whole * LESS_DELTA(dp[AT(r, i)], r, i);
    }
}

/* The end of a job that FINDS_SUMS. */
TK_FUNCTION void store_log_sums(float *sums, const call *c, const job *j, team_rows rows,
                                TK_LOCAL u8 *room) {
    tk_reduce_rows(TK_SUM, sums, TEAM_M, room);
    EACH_ROW (r) {
        int row = rows.first + tk_sums_row(r);
        if (row >= j->block.queries || tk_sums_column(0)) continue;
        TK_GLOBAL u32 *stats = stats_of(c, j, j->h, row) + (u32)row % COLUMNS;
        float lse = tk_float(stats[STAT_LSE * COLUMNS]);
        float sum =
            sums[r] + (SINKS_TYPE ? tk_exp2((sink_of(c, j->block, j->h) - lse) * LOG2_E) : 0);
        if (sum > 0) stats[STAT_LOG_SUM * COLUMNS] = tk_bits(tk_log2(sum));
    }
}
