/* The model of a chip, which runs one cluster at a time. It takes every freedom that the hardware
 * has: a warp runs as far ahead as it can, a load spoils its destination at once and fills it as
 * late as it can, and a store or a product reads its source as late as it can. All of it needs the
 * lock. */
#ifndef CUDA_DOUBLE_CHIP_H
#define CUDA_DOUBLE_CHIP_H

#include "tests/cuda_double/abi.h"
#include "tests/hip_double/base.h"

enum { WARP = 32, MOST_THREADS = 1024, LARGEST_CLUSTER = 8 };

typedef struct {
    const cuda_model_kernel *kernels[LARGEST_CLUSTER];
    unsigned groups, shared_bytes;
    void **arguments;
} grid;

/* A load that is out of bounds reads at the map's base, or with this flag within SPREAD bytes. */
enum { SPREADS_READS = 1 << 21, SPREAD = 128 << 10 };

typedef struct {
    char *base;
    uint64_t flags; /* where the real map has SPREADS_READS */
    bool is_base_allocated, is_spread_allocated;
    int64_t sizes[5], strides[5];
    int rank, columns, rows, swizzle; /* the last in bytes */
} tensor_map;

/* ---- threads.c ---- */

/* False, with the reason on standard error, on a deadlock or another fault. */
bool run_grid(const grid *launch);

extern cuda_model_machine machine;
extern const grid *running;
extern unsigned rank; /* of the running thread's group, in its cluster */

/* The running thread and its warp, counted over the cluster. */
static inline unsigned this_thread(void) { return rank * MOST_THREADS + machine.thread; }
static inline unsigned this_warp(void) { return this_thread() / WARP; }

/* Ends the launch. It returns only if no thread is running. */
void fault(const char *format, ...) TERN_PRINTF(1);

/* Sleeps until wake(reason). `what` is for the report of a deadlock. */
void sleep_on(const void *reason, const char *what);
void wake(const void *reason);
/* Lets a more urgent warp go first. */
void give_way(void);
unsigned threads_left(unsigned in_rank);

/* Once all lanes that remain have come, `instruction` runs on their operands; NULL for one that has
 * returned. */
typedef void warp_instruction(void *const *lanes);
void as_a_warp(warp_instruction *instruction, void *operands);

/* Checks the range, and gives where it lies. */
unsigned char *shared_at(unsigned in_rank, unsigned address, unsigned bytes);

/* Where a chunk of 16 bytes lies in rows that are swizzled over `width` bytes. */
static inline unsigned swizzled(unsigned address, unsigned width) {
    return address ^ (address >> 3 & (width - 16));
}

/* ---- barriers.c ---- */
void start_barriers(void);
void note_exit_for_barriers(void);
void finish_barriers(void);
void complete_bytes(unsigned in_rank, unsigned barrier, int bytes);

/* ---- copies.c ---- */
void start_copies(void);
void note_exit_for_copies(void);
/* False if none is under way. */
bool complete_a_load(void);
/* As TMA and wgmma read: what stmatrix wrote is NaN until its warp's fence. */
void read_async(unsigned address, void *chunk);
void note_unpublished(unsigned address);

/* ---- products.c ---- */
void start_products(void);
void note_exit_for_products(void);

#endif
