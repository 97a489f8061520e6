/* What Hopper adds, but for wgmma. Later chips have these too. */

/* These keep the compiler from moving a register's uses across, or from seeing where it came from.
 */
TK_FUNCTION void tk_pin(float &x) { asm volatile("" : "+f"(x)::"memory"); }
TK_FUNCTION void tk_pin(u32 &x) { asm volatile("" : "+r"(x)::"memory"); }
TK_FUNCTION void tk_hide_origin(i64 &x, int &y) { asm volatile("" : "+l"(x), "+r"(y)); }

#define tk_pack_fp8 tk_pack_fp8
TK_FUNCTION u16 tk_pack_fp8(int is_e5m2, float low, float high) {
    u16 two;
    if (is_e5m2)
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(two) : "f"(high), "f"(low));
    else
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(two) : "f"(high), "f"(low));
    return two;
}
TK_FUNCTION u32 tk_widen_fp8(int is_e5m2, u16 two) {
    u32 pair;
    if (is_e5m2)
        asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(pair) : "h"(two));
    else
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(two));
    return pair;
}

TK_FUNCTION void tk_griddep_wait(void) { asm volatile("griddepcontrol.wait;" ::: "memory"); }
TK_FUNCTION void tk_griddep_launch(void) { asm volatile("griddepcontrol.launch_dependents;"); }

TK_FUNCTION void tk_bulk_prefetch(const void *from, int bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
}

/* Code for a whole family of chips, which an older compiler gives a newer one, can't move registers
 * and spills instead. */
#if defined __CUDA_ARCH_SPECIFIC__ || defined __CUDA_ARCH_FEAT_SM90_ALL || \
    defined __CUDA_ARCH_FEAT_SM100_ALL || defined __CUDA_ARCH_FEAT_SM120_ALL
#define TK_SETMAXNREG(how, count) \
    asm volatile("setmaxnreg." how ".sync.aligned.u32 %0;" ::"n"(count))
#else
#define TK_SETMAXNREG(how, count) ((void)0)
#endif

TK_FUNCTION int tk_elect(void) {
    int is_elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(is_elected));
    return is_elected;
}

/* Only the first orders memory. */
TK_FUNCTION void tk_cluster_sync_and_order(void) {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}
TK_FUNCTION void tk_cluster_sync(void) {
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

TK_FUNCTION void tk_mbarrier_init(u32 barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}
TK_FUNCTION void tk_fence_mbarrier_init(void) {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

TK_FUNCTION void tk_mbarrier_wait(u32 barrier, int phase) {
    asm volatile("{ .reg .pred over; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], "
                 "%1; @!over bra AGAIN; }" ::"r"(barrier),
                 "r"(phase)
                 : "memory");
}

TK_FUNCTION void tk_mbarrier_arrive(u32 barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* In the cluster's group `rank`. */
TK_FUNCTION void tk_mbarrier_arrive_in(u32 barrier, int rank) {
    asm volatile("{ .reg .b32 theirs; mapa.shared::cluster.u32 theirs, %0, %1; "
                 "mbarrier.arrive.shared::cluster.b64 _, [theirs]; }" ::"r"(barrier),
                 "r"(rank)
                 : "memory");
}

/* To the cluster's group `rank`, whose mbarrier counts the bytes. */
TK_FUNCTION void tk_store_async(u32 to, float x, u32 barrier, int rank) {
    asm volatile("{ .reg .b32 there, theirs; mapa.shared::cluster.u32 there, %0, %3; "
                 "mapa.shared::cluster.u32 theirs, %2, %3; "
                 "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [there], %1, "
                 "[theirs]; }" ::"r"(to),
                 "f"(x), "r"(barrier), "r"(rank)
                 : "memory");
}

TK_FUNCTION void tk_mbarrier_expect(u32 barrier, int bytes) {
    asm volatile("mbarrier.expect_tx.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

/* Without it, wgmma and TMA may not see what a thread has written to shared memory. */
TK_FUNCTION void tk_fence_proxy_async(void) {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

TK_FUNCTION void tk_stmatrix(u32 address, const u32 *x) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3])
                 : "memory");
}

TK_FUNCTION void tk_count_relaxed(u32 *counter) {
    asm volatile("red.relaxed.gpu.global.add.u32 [%0], 1;" ::"l"(counter));
}
TK_FUNCTION u32 tk_load_relaxed(const u32 *counter) {
    u32 x;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(x) : "l"(counter));
    return x;
}
