/* What pack_weight.tk and unpack_weight.tk share. Each team takes one band of one record. A
 * producer has nothing to load here, so its threads are one more team. */
#include "tile.h"

#include "gemm/records.h"

typedef struct {
    int matrix, top, left; /* of the record's corner */
    int row;               /* of the band, in the record */
    i64 at;                /* in bytes */
} band_place;

TK_FUNCTION i64 packing_team(void) { return tk_global_thread() / TK_TEAM_THREADS; }

TK_FUNCTION band_place find_band(packed_params p) {
    i64 record = packing_team() / (RECORD_ROWS / TK_BAND);
    i64 across = (p.inputs + RECORD_DEPTH - 1) / RECORD_DEPTH,
        all = (p.outputs + RECORD_ROWS - 1) / RECORD_ROWS * across;
    band_place b = {(int)(record / all), (int)(record % all / across) * RECORD_ROWS,
                    (int)(record % across) * RECORD_DEPTH,
                    (int)(packing_team() % (RECORD_ROWS / TK_BAND)) * TK_BAND,
                    p.offset + record / all * p.stride + record % all * RECORD_BYTES};
    return b;
}

/* Of the thread's value i, in the half that starts at `depth`. Its pair is i / 2. */
TK_FUNCTION tk_place place_of_value(band_place b, int depth, int i) {
    tk_place at = {{0, b.matrix},
                   b.top + b.row + tk_adjacent_row(i / TK_COLUMNS(HALF)),
                   b.left + depth + tk_sums_column(i % TK_COLUMNS(HALF))};
    return at;
}
