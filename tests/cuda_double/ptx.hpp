/* Stands in for kernels/targets/ptx, whose files the compiler's double leaves out of the text. */
#define CHIP model::machine

inline float tk_from_f16(unsigned short bits) { return model::from_f16(bits); }
inline unsigned short tk_to_f16(float x) { return model::to_f16(x); }

#ifdef MODEL_HAS_fp8
#define MODEL_DTYPES(is_f16) \
    { TK_FIRST_FP8, TK_SECOND_FP8 }
#else
#define MODEL_DTYPES(is_f16) \
    { is_f16 ? CUDA_MODEL_F16 : CUDA_MODEL_BF16 }
#endif

#ifdef MODEL_HAS_sm80
inline unsigned model_to_bf16(float x) {
    unsigned bits = model::bits_of(x);
    return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
inline unsigned tk_pack_bf16(float low, float high) {
    return model_to_bf16(low) | model_to_bf16(high) << 16;
}
inline unsigned tk_pack_f16(float low, float high) {
    return tk_to_f16(low) | (unsigned)tk_to_f16(high) << 16;
}
inline float model_flushed(float x) { return fabsf(x) < 0x1p-126f ? 0 * x : x; }
inline float tk_fast_exp2(float x) { return model_flushed(exp2f(x)); }
inline float tk_fast_reciprocal(float x) { return model_flushed(1 / model_flushed(x)); }
inline float tk_subgroup_xor(float x, int mask) {
    return model::float_of(CHIP->shuffle(model::bits_of(x), CHIP->thread % 32 ^ mask));
}
#define tk_vote_any(x) __any_sync(~0u, x)
#define tk_uniform(x) CHIP->shuffle(x, 0)
inline unsigned tk_opaque(unsigned x) { return x; }
inline void tk_start_loads() {}
#define tk_bar_sync(name, threads) CHIP->barrier(name, threads, 1)
#define tk_bar_arrive(name, threads) CHIP->barrier(name, threads, 0)
inline void tk_prefetch(const void *) {}

#define tk_cp_async CHIP->cp_async
#define tk_cp_async_or_zero(to, from, bytes) CHIP->cp_async(to, from, (bytes) ? 16 : 0)
#define tk_cp_async_commit CHIP->commit_copies
#define TK_CP_ASYNC_WAIT CHIP->wait_for_copies
#define tk_atomic_add atomicAdd<float>
#define tk_ldmatrix CHIP->ldmatrix
inline void model_mma(cuda_model_product product) { CHIP->mma(&product); }
#define tk_mma_sync(is_f16, top, bottom, a, b) \
    model_mma({top, bottom, 8, MODEL_DTYPES(is_f16), 1, 2, 2, a, b})
#endif

template <class T> void tk_pin(T &) {}
inline void tk_hide_origin(long long &, int &) {}
inline void tk_griddep_wait() {}
inline void tk_griddep_launch() {}
/* The chip faults where there is no memory. */
inline void tk_bulk_prefetch(const void *from, int bytes) {
    if (bytes <= 0 || ((unsigned long)from | bytes) % 16)
        CHIP->misaligned(__FILE__, __LINE__, from);
    (void)((const volatile char *)from)[0], (void)((const volatile char *)from)[bytes - 1];
}
#define TK_SETMAXNREG(how, count) ((void)0)
inline int tk_elect() { return __syncwarp(), CHIP->thread % 32 == 0; }
#define tk_cluster_sync CHIP->cluster_barrier
#define tk_cluster_sync_and_order CHIP->cluster_barrier
#define tk_mbarrier_init CHIP->mbarrier_init
inline void tk_fence_mbarrier_init() {}
#define tk_mbarrier_wait CHIP->mbarrier_wait
#define tk_mbarrier_arrive(barrier) CHIP->mbarrier_arrive(barrier, -1)
#define tk_mbarrier_arrive_in CHIP->mbarrier_arrive
#define tk_mbarrier_expect CHIP->mbarrier_expect
#define tk_store_async CHIP->store_async
#define tk_fence_proxy_async CHIP->fence_proxy
#define tk_stmatrix CHIP->stmatrix
inline void tk_count_relaxed(unsigned *counter) { ++*counter; }
inline unsigned tk_load_relaxed(const unsigned *counter) { return *counter; }

inline void tk_tma_prefetch_map(const void *) {}
#define tk_tma_load(to, map, at, barrier) tk_tma_multicast(to, map, at, barrier, 0)
#define tk_tma_multicast(to, map, at, barrier, ranks) \
    CHIP->tma_load(to, map, at, 4 + TK_CUTS_ROWS, barrier, ranks)
#define tk_tma_load_bytes CHIP->tma_load_bytes
#define tk_tma_store(from, map, at) CHIP->tma_store(from, map, at, 4 + TK_CUTS_ROWS)
inline void tk_tma_prefetch(const void *, const int *) {}
inline void tk_atomic_add_four(float *to, float a, float b, float c, float d) {
    to[0] += a, to[1] += b, to[2] += c, to[3] += d;
}
#define tk_tma_commit CHIP->commit_copies
template <int pending> void tk_tma_wait() { CHIP->wait_for_copies(pending); }

inline void tk_wgmma_fence() {}
#define tk_wgmma_commit CHIP->commit_products
template <int pending> void tk_wgmma_wait() { CHIP->wait_for_products(pending); }
inline void model_wgmma(cuda_model_product product) { CHIP->wgmma(&product); }
#define tk_wgmma(top, bottom, n, a_lies, a, b_lies, b, adds)                                 \
    model_wgmma({top, bottom, n, MODEL_DTYPES(TK_TILE_TYPE == TK_F16), adds, a_lies, b_lies, \
                 (a).pair, (b).pair})
