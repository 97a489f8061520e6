/* Backward's step where teams work IN_PAIRS, on the same keys. One finds P and dV. The other finds
 * dP, takes P from the first, and finds dS and dK. So a team holds one result and not two, and can
 * have twice the keys: it reads half as much of Q and dO for each product, or takes wider heads.
 *
 * P is handed over in the tile that then gets dS. It is rounded there, as it is for dV. It has
 * been multiplied by any derivative, and is negative where dropout leaves it out. */
TK_ASSERT(ADDS_DQ &&HEAD == V_HEAD && !MAP_KEYS && !PAGE && !DMASK_TYPE && !HAS_SCORE_FUNCTION);

/* So that f16 keeps the bits of a small P. */
#define HANDED_SCALE (TK_TILE_TYPE == TK_F16 ? 16384.0f : 1.0f)

/* `p` gets the weights of dV. */
TK_FUNCTION void hand_over_p(tk_operand *p, float *s, const score_block *b, const row_stats *stats,
                             TK_LOCAL const u8 *words, tk_tile tile, int pair) {
    float derivatives[ROWS_HELD * COLUMNS_HELD], handed[ROWS_HELD * COLUMNS_HELD];
    u32 hashes[COLUMNS_HELD];
    column_stats columns;
    read_column_stats(&columns, stats, words);
    modify_scores(s, derivatives, b);
    hide_edges(s, b);
    find_p(s, b->c, stats, &columns, words);
    if (DROPS) read_columns(words, STAT_DROPOUT_HASH, hashes);
    EACH_SCORE (r, i) {
        float whole = s[AT(r, i)];
        int is_kept = !DROPS || dropped(b->c, stats->of[STAT_DROPOUT_HASH][r], hashes[i], 1) != 0;
        s[AT(r, i)] = is_kept ? whole : 0;
        handed[AT(r, i)] = (is_kept ? whole : -whole) * HANDED_SCALE *
                           (HAS_DERIVATIVE ? derivatives[AT(r, i)] : 1);
    }
    tk_operand_from_sums(p, handed, TEAM_M, COLUMNS, 0);
    tk_store_operand(tile, pair * TEAM_M, p, TEAM_M);
    tk_hand_over(pair);
    tk_operand_from_sums(p, s, TEAM_M, COLUMNS, 0);
}

/* `ds` gets those of dK. */
TK_FUNCTION void take_over_p(tk_operand *ds, float *dp, TK_LOCAL const u8 *words, tk_tile tile,
                             int pair) {
    u32 deltas[COLUMNS_HELD];
    float handed[ROWS_HELD * COLUMNS_HELD];
    read_columns(words, STAT_MINUS_DELTA, deltas);
    tk_take_over(pair);
    tk_operand_from_tile(ds, TEAM_M, tile, pair * TEAM_M);
    tk_sums_from_operand(handed, ds, TEAM_M, COLUMNS);
    EACH_SCORE (r, i) {
        float p = handed[AT(r, i)] * (1 / HANDED_SCALE), minus_delta = tk_float(deltas[i]);
        dp[AT(r, i)] = DROPS ? tk_fma(tk_max(p, 0), dp[AT(r, i)], tk_abs(p) * minus_delta)
                             : p * (dp[AT(r, i)] + minus_delta);
    }
    tk_operand_from_sums(ds, dp, TEAM_M, COLUMNS, 0);
    tk_store_operand(tile, pair * TEAM_M, ds, TEAM_M);
}

/* Both teams run the same products, on tiles of the same shape. */
TK_FUNCTION tk_tile either_tile(tk_ring *ring, TK_LOCAL u8 *slot, int is_x, int x, int y) {
    tk_tile tile = tile_of(ring, slot, y);
    if (is_x) tile.at = tile_of(ring, slot, x).at;
    return tile;
}

TK_FUNCTION void take_step(tk_ring *ring, loader *l, worker *w, walk at, dq_piece *piece) {
    const call *c = &l->c;
    head h = query_head(&w->j, l->order, at);
    score_block b = {c, &w->j, h, w->rows, block_at(c, &w->j, at.step)};
    int pair = place_of_team(w->team), finds_dv = has_dv_in_dk(w->team);
    TK_SUMS(sums, TEAM_M, COLUMNS);
    TK_OPERAND(weights, TEAM_M, COLUMNS);

    TK_LOCAL u8 *slot = NEXT_SLOT;
    TK_LOCAL const u8 *words = words_of(ring, slot, WORDS);
    dq_before_s(ring, piece, 0);
    tk_product(sums, TEAM_M, COLUMNS,
               tk_factor_of(either_tile(ring, slot, finds_dv, K, V), 0, pair * TEAM_M),
               tk_factor_of(either_tile(ring, slot, finds_dv, Q, DO), 0, 0));
    if (finds_dv)
        hand_over_p(weights, sums, &b, &w->stats, words, ds_tile(ring, piece->steps), pair);
    else
        take_over_p(weights, sums, words, ds_tile(ring, piece->steps), pair);
    tk_multiply_operand(w->dk[0], TEAM_M, HEAD, weights,
                        tk_factor_of(either_tile(ring, slot, finds_dv, DO, Q), 1, 0));
    dq_after_dk(ring, piece, 0, stats_number(c, h, w->j.block, b.at.left, COLUMNS));
}
