/* An all-gather over a cluster's subgroups. Each sends its values straight into every group's
 * shared memory, where an mbarrier counts the bytes. Two buffers take turns: nobody can send for
 * the turn after next until everybody has sent for the next, and so has read this one. */
#define TK_CLUSTER_SUBGROUPS (TK_CLUSTER * TK_THREADS / TK_SUBGROUP)

typedef struct {
    u64 *arrived; /* [2] */
    float *room;  /* [2][most][TK_CLUSTER_SUBGROUPS] */
    int most, turn;
} tk_gather;

/* For up to `most` values from each subgroup, in 16 + 8 * most * TK_CLUSTER_SUBGROUPS bytes. */
TK_FUNCTION tk_gather tk_open_gather(u8 *shared, int most) {
    if (tk_thread() < 2) tk_mbarrier_init(tk_shared_address(shared + 8 * tk_thread()), 1);
    tk_fence_mbarrier_init();
    tk_cluster_sync();
    return tk_gather{(u64 *)shared, (float *)(shared + 16), most, 0};
}

/* The whole cluster makes the call, and a subgroup's lanes bring the same values. Gives
 * [count][TK_CLUSTER_SUBGROUPS], which a subgroup must have read when it next calls. */
TK_FUNCTION const float *tk_all_gather(tk_gather *g, int count, const float *values) {
    u32 arrived = tk_shared_address(g->arrived + g->turn % 2);
    const float *all = g->room + g->turn % 2 * g->most * TK_CLUSTER_SUBGROUPS;
    u32 lane = (u32)tk_thread() % TK_SUBGROUP,
        mine = ((u32)tk_group() % TK_CLUSTER * TK_THREADS + tk_thread()) / TK_SUBGROUP;
    if (tk_thread() == 0) {
        tk_mbarrier_expect(arrived, count * TK_CLUSTER_SUBGROUPS * 4);
        tk_mbarrier_arrive(arrived);
    }
    if (lane < TK_CLUSTER)
        _Pragma("unroll") for (int i = 0; i < count; i++) tk_store_async(
            tk_shared_address(all + i * TK_CLUSTER_SUBGROUPS + mine), values[i], arrived, lane);
    tk_mbarrier_wait(arrived, g->turn / 2);
    g->turn = (g->turn + 1) % 4;
    return all;
}

#define tk_cluster_barrier tk_cluster_sync_and_order
