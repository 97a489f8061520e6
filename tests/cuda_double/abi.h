/* What passes between the driver and a module. It is compiled into every kernel, so it is both C
 * and C++ and includes nothing. Addresses of type unsigned are in shared memory. */
#ifndef CUDA_DOUBLE_ABI_H
#define CUDA_DOUBLE_ABI_H

/* Shared memory starts behind the driver's own kibibyte. */
enum { CUDA_MODEL_FIRST_SHARED = 1 << 10, CUDA_MODEL_SHARED_BYTES = 227 << 10 };

enum { CUDA_MODEL_F16 = 2, CUDA_MODEL_BF16 = 3, CUDA_MODEL_E4M3 = 9, CUDA_MODEL_E5M2 = 10 };

typedef struct {
    float *top, *bottom; /* a lane's sums in its two rows */
    int n;
    int dtypes[2]; /* of the factors, but the second only for fp8, whose elements here are pairs */
    int adds;
    int a_lies, b_lies; /* 0 by rows, 1 by columns, 2 in registers */
    const unsigned *a, *b;
} cuda_model_product;

/* The running thread's view of the chip: its place, and the instructions. */
typedef struct {
    unsigned thread, group, groups;
    void (*misaligned)(const char *file, unsigned line, const void *address);

    unsigned (*shuffle)(unsigned value, int lane);               /* the whole warp meets here */
    void (*barrier)(unsigned name, unsigned threads, int waits); /* 0 threads: all that remain */
    void (*cluster_barrier)(void);
    void (*mbarrier_init)(unsigned at, int arrivals);
    void (*mbarrier_arrive)(unsigned at, int rank); /* -1: in this group */
    void (*mbarrier_expect)(unsigned at, int bytes);
    void (*mbarrier_wait)(unsigned at, int phase);

    void (*cp_async)(unsigned to, const void *from, int bytes);
    void (*tma_load)(unsigned to, const void *map, const int *at, int axes, unsigned barrier,
                     unsigned ranks);
    void (*tma_load_bytes)(unsigned to, const void *from, int bytes, unsigned barrier);
    void (*store_async)(unsigned to, float x, unsigned barrier, int rank);
    void (*tma_store)(unsigned from, const void *map, const int *at, int axes);
    void (*commit_copies)(void);
    void (*wait_for_copies)(int pending);
    void (*fence_proxy)(void);

    void (*ldmatrix)(unsigned *x, unsigned address, int transposes);
    void (*stmatrix)(unsigned address, const unsigned *x);
    void (*mma)(const cuda_model_product *product);
    void (*wgmma)(const cuda_model_product *product);
    void (*commit_products)(void);
    void (*wait_for_products)(int pending);
} cuda_model_machine;

/* A module is a shared library that exports one of these as `cuda_model_export`. */
typedef struct {
    const char *entry;
    void (*run)(const cuda_model_machine *machine, void **arguments); /* NULL: no such entry */
    const unsigned *argument_sizes;                                   /* ends in 0 */
    unsigned threads, cluster;
    unsigned char *static_shared, *static_shared_end;
    unsigned char *dynamic_shared; /* CUDA_MODEL_SHARED_BYTES long */
} cuda_model_kernel;

#endif
