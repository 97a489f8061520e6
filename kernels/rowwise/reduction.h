/* Reduces over the ROW_THREADS that share a row: some of a group's, or all of a cluster's. Every
 * thread makes the call, and gets the same bits. ROW_REDUCER declares one for `most` values. */
#if TK_CLUSTER > 1
typedef tk_gather *row_reducer;
#define ROW_REDUCER(name, most)                                                        \
    TK_SHARED_POOL(name##_pool);                                                       \
    tk_gather name##_gather = tk_open_gather(                                          \
        name##_pool + TK_SHARED_BYTES - ROW_GATHER_BYTES(TK_CLUSTER_SUBGROUPS), most); \
    row_reducer name = &name##_gather

TK_FUNCTION void reduce_row(int how, int count, float *values, row_reducer reducer) {
    enum { LANES = TK_MIN(TK_CLUSTER_SUBGROUPS, TK_SUBGROUP) };
    TK_EACH (i, count) values[i] = tk_reduce_lanes(how, TK_SUBGROUP, values[i]);
    const float *all = tk_all_gather(reducer, count, values) + tk_thread() % LANES;
    TK_EACH (i, count) {
        float x = all[i * TK_CLUSTER_SUBGROUPS];
        TK_EACH (j, TK_CLUSTER_SUBGROUPS / LANES - 1)
            x = tk_combine(how, x, all[i * TK_CLUSTER_SUBGROUPS + (j + 1) * LANES]);
        values[i] = tk_reduce_lanes(how, LANES, x);
    }
}
#else
typedef TK_LOCAL float *row_reducer;
#define ROW_REDUCER TK_REDUCTION_ROOM

TK_FUNCTION void reduce_row(int how, int count, float *values, row_reducer reducer) {
    tk_reduce(how, ROW_THREADS, count, values, reducer);
}
#endif
