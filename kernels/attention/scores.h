/* What becomes of a product before the mask: the scale, the soft cap, ALiBi and the user's
 * function. */
#include "attention/softcap.h"
#include "attention/walk.h"

/* A team's rows of a job. A step whose first column is within these two has no edge to hide. */
typedef struct {
    int first, least_clear_left, greatest_clear_left;
} team_rows;

/* A team's scores at one step. `h` is the head of the queries. */
typedef struct {
    const call *c;
    const job *j;
    head h;
    team_rows rows;
    step_block at;
} score_block;

/* Of one score, in its sequence. One that doesn't exist takes the nearest that does. */
typedef struct {
    head h;
    int query, key;
} position;

TK_FUNCTION position position_at(const score_block *b, int r, int column) {
    position at = {b->h, 0, 0};
    int row = index_of(b->c, TK_MIN(b->rows.first + tk_sums_row(r), row_count(b->j) - 1), &at.h);
    column = TK_MIN(b->at.left + column, column_count(b->j) - 1);
    at.query = ROWS_ARE_KEYS ? column : row, at.key = ROWS_ARE_KEYS ? row : column;
    return at;
}

#define PLACE_ARGUMENTS(b, at) \
    (b)->j->block.sequence, query_head_of((b)->c, (at).h), (at).query, (at).key, TENSORS_OF((b)->c)

/* The scale usually waits for the exponent's multiply-add. With SCALES_FIRST it can't, as when a
 * bias is added. This is what is left of it after modify_scores. */
TK_FUNCTION float scale_left(const call *c) { return SCALES_FIRST ? 1 : c->p->scale; }

#define HAS_DERIVATIVE (SOFTCAP || HAS_SCORE_FUNCTION)

/* `derivatives` are those of the results by the scaled products. */
TK_FUNCTION void modify_scores(float *s, float *derivatives, const score_block *b) {
    const call *c = b->c;
    if (!SCALES_FIRST) return;
    if (SOFTCAP) take_tanh(s, c->p->scale_over_cap);
    EACH_ROW (r) {
        position first = position_at(b, r, 0);
        int diagonal = c->p->is_top_left ? 0 : b->j->block.keys - b->j->block.queries;
        int to_row = ROWS_ARE_KEYS ? first.key - diagonal : first.query + diagonal;
        float distance = (float)(b->at.left + tk_sums_column(0) - to_row), slope = 0;
        if (SLOPES_TYPE)
            slope = table_float(SLOPES_TYPE, c->slopes, c->p->slopes, b->j->block.sequence,
                                query_head_of(c, first.h));
        TK_TILE_EACH (i, COLUMNS_HELD) {
            float x = s[AT(r, i)], derivative = SOFTCAP ? tk_fma(-x, x, 1) : 1;
            x *= SOFTCAP ? c->p->softcap : c->p->scale;
            if (SLOPES_TYPE) x = tk_fma(-slope, tk_abs(distance + tk_columns_apart(i)), x);
            if (HAS_SCORE_FUNCTION) {
                position at = position_at(b, r, tk_sums_column(i));
                derivative *= users_derivative(x, PLACE_ARGUMENTS(b, at));
                x = users_score(x, PLACE_ARGUMENTS(b, at));
            }
            s[AT(r, i)] = x;
            if (IS_BACKWARD && HAS_DERIVATIVE) derivatives[AT(r, i)] = derivative;
        }
    }
}
