/* TMA's instructions. A box's place is its index on each axis of the map, innermost first. Maps
 * have four axes, or five with TK_CUTS_ROWS. */
#if TK_CUTS_ROWS
#define TK_BOX "[%1, {%2, %3, %4, %5, %6}]"
#define TK_AXES ".tensor.5d"
#else
#define TK_BOX "[%1, {%2, %3, %4, %5}]"
#define TK_AXES ".tensor.4d"
#endif
#define TK_BULK_TENSOR "cp.async.bulk" TK_AXES
#define TK_BOX_AT(map, at) "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4])
#define TK_INTO_CLUSTER ".shared::cluster.global.mbarrier::complete_tx::bytes"
/* From sm_120 on, a load that may be for another group of the cluster is a slow call. */
#if __CUDA_ARCH__ >= 1200
#define TK_INTO_GROUP ".shared::cta.global.mbarrier::complete_tx::bytes"
#else
#define TK_INTO_GROUP TK_INTO_CLUSTER
#endif

TK_FUNCTION void tk_tma_prefetch_map(const void *map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

/* Into the cache. The first operand only keeps TK_BOX's numbers. */
TK_FUNCTION void tk_tma_prefetch(const void *map, const int *at) {
    asm volatile("cp.async.bulk.prefetch" TK_AXES ".L2.global " TK_BOX ";" ::"n"(0),
                 TK_BOX_AT(map, at));
}

TK_FUNCTION void tk_tma_load(u32 to, const void *map, const int *at, u32 barrier) {
    asm volatile(TK_BULK_TENSOR TK_INTO_GROUP " [%0], " TK_BOX ", [%7];" ::"r"(to),
                 TK_BOX_AT(map, at), "r"(barrier)
                 : "memory");
}

/* Into each group whose bit is in `ranks`, at the same addresses. */
TK_FUNCTION void tk_tma_multicast(u32 to, const void *map, const int *at, u32 barrier, u16 ranks) {
    asm volatile(TK_BULK_TENSOR TK_INTO_CLUSTER ".multicast::cluster [%0], " TK_BOX
                                                ", [%7], %8;" ::"r"(to),
                 TK_BOX_AT(map, at), "r"(barrier), "h"(ranks)
                 : "memory");
}

TK_FUNCTION void tk_tma_load_bytes(u32 to, const void *from, int bytes, u32 barrier) {
    asm volatile("cp.async.bulk" TK_INTO_GROUP " [%0], [%1], %2, [%3];" ::"r"(to), "l"(from),
                 "r"(bytes), "r"(barrier)
                 : "memory");
}

TK_FUNCTION void tk_tma_store(u32 from, const void *map, const int *at) {
    asm volatile(TK_BULK_TENSOR ".global.shared::cta.bulk_group " TK_BOX ", [%0];" ::"r"(from),
                 TK_BOX_AT(map, at)
                 : "memory");
}

TK_FUNCTION void tk_atomic_add_four(float *to, float a, float b, float c, float d) {
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to), "f"(a), "f"(b), "f"(c),
                 "f"(d));
}

TK_FUNCTION void tk_tma_commit(void) { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/* Until all but the last so many stores have read their shared memory. */
template <int pending> TK_FUNCTION void tk_tma_wait(void) {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory");
}
