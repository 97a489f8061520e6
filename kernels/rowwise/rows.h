/* The row pattern. ROW_THREADS threads share a row, and each holds HELD runs of it in registers, so
 * a kernel makes several passes for one read of memory. They are part of a group, or a whole
 * cluster of TK_CLUSTER groups; a group on its own counts as a cluster of one.
 *
 * A row too wide for that IS_CHUNKED. Passes then go to and fro, so that each starts on the chunk
 * that is still held, and goes on to those that the cache saw last.
 *
 * Rows that aren't aligned, but are misaligned alike in every tensor, are RAGGED: their runs start
 * at aligned addresses, and the first and last are cut short. */
#include "common/runs.h"
#include "rowwise/params.h"
#include "rowwise/reduction.h"

#define CLUSTER_ROWS (TK_CLUSTER * TK_THREADS / ROW_THREADS)
#define CHUNKS (IS_CHUNKED ? p.chunks : 1)

typedef struct {
    i64 row;
    int first; /* the column of this thread's first run */
    int width; /* 0 past the last row: such threads only keep the barriers company */
} row_place;

typedef struct {
    TK_GLOBAL void *base;
    int dtype; /* 0: there is no such tensor */
    i64 start, stride;
} row_view;

typedef struct {
    tk_run run[HELD];
} row_chunk;

TK_FUNCTION i64 start_of(row_params p, int tensor, i64 row) {
    return RANK ? tk_row_start(TK_MAX(RANK, 1), p.axes, p.tensors[tensor], row)
                : p.lone_starts[tensor];
}

TK_FUNCTION int this_cluster(void) { return (int)((u32)tk_group() / TK_CLUSTER); }
TK_FUNCTION int thread_in_row(void) {
    return (int)((u32)tk_group() % TK_CLUSTER) * TK_THREADS + tk_thread() % ROW_THREADS;
}

TK_FUNCTION row_place place_in_row(row_params p, i64 cluster) {
    row_place at;
    at.row = (RANK ? cluster * CLUSTER_ROWS : 0) + tk_thread() / ROW_THREADS;
    /* Knowing its bits, a compiler would add to `first` with an OR, which no address can absorb. */
    at.first = thread_in_row() * RUN + (int)p.zeros[0];
    /* Mesa 22 takes `at.row < 1` for false in every thread. */
    at.width = (RANK ? at.row < p.rows : tk_thread() < ROW_THREADS) ? p.width : 0;
    if (RAGGED) at.first -= (int)start_of(p, 0, at.row) & (RUN - 1);
    return at;
}

TK_FUNCTION int leads_row(row_place at) { return at.width && thread_in_row() == 0; }

TK_FUNCTION row_view view_row(row_params p, int tensor, TK_GLOBAL void *base, int dtype,
                              row_place at) {
    row_view view = {base, dtype, start_of(p, tensor, at.row), p.tensors[tensor].column};
    return view;
}

TK_FUNCTION row_view view_vector(row_vector vector, TK_GLOBAL void *base, int dtype) {
    row_view view = {base, dtype, vector.offset, vector.stride};
    return view;
}

/* The chunk at one step of a pass, and whether the last pass left it in the registers. */
TK_FUNCTION int chunk_at(row_params p, int pass, int step) {
    return pass % 2 ? CHUNKS - 1 - step : step;
}
TK_FUNCTION int is_held(int pass, int step) { return pass > 0 && step == 0; }

TK_FUNCTION int column_of(row_place at, int chunk, int i) {
    return at.first + (chunk * HELD + i) * ROW_THREADS * RUN;
}

TK_FUNCTION int is_whole(row_place at, int column) {
    return (!RAGGED || column >= 0) && column + RUN <= at.width;
}

/* Outside the row, and in a tensor that isn't there, elements are `fill`. */
TK_FUNCTION tk_run read_run(row_view v, row_place at, int column, float fill) {
    int dtype = v.dtype ? v.dtype : TK_F32;
    i64 index = v.start + tk_column_offset(RUN, v.stride, column);
    tk_run run = repeated(dtype, float_bits(dtype, fill));
    if (v.dtype && is_whole(at, column))
        run = tk_read(dtype, RUN, v.base, index);
    else if (v.dtype && RAGGED && column < at.width)
        run = read_some(dtype, v.base, index, -column, at.width - column, float_bits(dtype, fill));
    return run;
}

TK_FUNCTION row_chunk read_chunk(row_view v, row_place at, int chunk, float fill) {
    row_chunk held;
    TK_EACH (i, HELD) held.run[i] = read_run(v, at, column_of(at, chunk, i), fill);
    return held;
}

/* Starts a chunk on its way to the cache. */
TK_FUNCTION void prefetch_chunk(row_view v, row_place at, int chunk) {
    if (v.dtype && RUN > 1)
        TK_EACH (i, HELD)
            if (is_whole(at, column_of(at, chunk, i)))
                tk_prefetch((TK_GLOBAL const u8 *)v.base +
                            (v.start + column_of(at, chunk, i)) * TK_SIZE(v.dtype));
}

/* Where a multiprocessor has room for few groups, memory would idle while they compute. So each
 * LOOKS_AHEAD, to the rows of the group that will take its place. */
TK_FUNCTION void prefetch_successor(row_params p, int tensor, row_view v, i64 cluster) {
    row_place next = place_in_row(p, cluster + p.resident_clusters);
    if (LOOKS_AHEAD) prefetch_chunk(view_row(p, tensor, v.base, v.dtype, next), next, 0);
}

TK_FUNCTION void unpack(row_view v, tk_run run, float *values) {
    tk_widen(v.dtype ? v.dtype : TK_F32, RUN, run, values);
}

/* For the first, second or third `time` that a held run is used again. Compilers would keep the
 * floats from before, in twice the registers, but can't see through a zero that comes from the
 * host. With a `time` of 0 they may keep them. */
TK_FUNCTION void unpack_again(row_params p, int time, row_view v, tk_run run, float *values) {
    if (time && (v.dtype == TK_F16 || v.dtype == TK_BF16))
        TK_EACH (i, (RUN + 1) / 2) run.word[i] ^= p.zeros[time - 1];
    unpack(v, run, values);
}

TK_FUNCTION void write_run(row_view v, row_place at, int column, const float *values) {
    if (!v.dtype) return;
    i64 index = v.start + tk_column_offset(RUN, v.stride, column);
    tk_run run = tk_narrow(v.dtype, RUN, values);
    if (is_whole(at, column))
        tk_write(v.dtype, RUN, v.base, index, run);
    else if (RAGGED && column < at.width)
        write_some(v.dtype, v.base, index, -column, at.width - column, run);
}
