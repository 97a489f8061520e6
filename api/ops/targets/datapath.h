/* What a planner may ask of a target. Its products go through a *datapath*: a matrix unit, a copy
 * engine and a pipeline, with the tiles that suit them. kernels/targets has the devices' halves. */
#ifndef TERN_API_OPS_TARGETS_DATAPATH_H
#define TERN_API_OPS_TARGETS_DATAPATH_H

#include "api/runtime/target.h"

typedef struct {
    unsigned dtypes; /* of its factors, a bit for each */
    bool is_for_cpus;
    int threads;     /* that share one instruction */
    int band;        /* the sums of those threads are a multiple of this high */
    int column_step; /* the sums' width is a multiple of this */
    int panel;       /* of columns, that its tiles go by; 0: the copy engine says */
    /* Its tiles are f32, with so many more in each row, and its operands go through a room. */
    bool widens_tiles;
    int row_padding;
    bool is_async;          /* its products run beside the threads */
    int rows_per_read;      /* of the sums, that one read of the second factor serves; 0: all */
    bool starts_at_panels;  /* a factor that lies by columns does, or lies within one */
    bool stores_panels;     /* its lanes can trade sums, to store whole lines */
    int result_registers;   /* of a thread, that long-lived sums may take; 0: they lie in memory */
    int dropout_registers;  /* of those, what dropout takes away */
    bool takes_fp8;         /* as pairs, in tiles of f16 that lie by rows */
    bool shortens_fp8_sums; /* it keeps fewer bits of those than f32 has */
    bool lacks_e5m2;        /* it takes_fp8 only if both factors are e4m3 */
    bool is_slow_at_f16;    /* so fp8 is better widened to bf16 */
} tern_matrix_unit;

typedef struct {
    bool is_async;        /* its copies run beside the threads */
    bool takes_maps;      /* it moves boxes of a tensor that the host describes, on its own */
    bool has_half_panels; /* a tile's panels may be 32 columns wide as well as 64 */
    bool has_predicates;  /* whole chunks are copied without a branch */
    bool loads_operands;  /* straight into registers, with no tile */
} tern_copy_engine;

typedef struct {
    bool has_producer; /* one more team, which only loads */
    bool has_clusters; /* of two groups, which can share a tile's load */
    bool is_staged;    /* one more slot is on its way, in registers */
} tern_pipeline;

/* A product's tiles that differ only in a team's width, which goes in steps of 16. */
typedef struct {
    int teams_down, teams_across;
    int ping_pong; /* teams that take blocks in turn */
    int team_m, narrowest, widest;
    int widest_fused; /* an epilogue needs registers too */
    int depth;
    int stages;   /* 0: all that fit */
    int resident; /* groups for each multiprocessor; 0: a group for each job */
} tern_gemm_tiles;

/* For one multiprocessor. They are fitted so that schedules rank as they do in tern-bench tune, so
 * they are near a chip's own rates, but not equal to them. */
typedef struct {
    double products;      /* multiply-adds in a cycle */
    double reads;         /* elements from shared memory in a cycle */
    double intake;        /* bytes into shared memory in a cycle */
    double cache, memory; /* bytes from each in a cycle, when all multiprocessors load */
    double latency;       /* cycles until a load arrives */
    double line, step, element, block, launch; /* the cycles that each of these adds */
} tern_gemm_rates;

enum {
    TERN_Q_IN_REGISTERS = 1,
    TERN_IN_PARTS = 2,
    TERN_ONLY_PLAIN = 4,           /* it has no registers left for work on the scores */
    TERN_FOR_MANY_JOBS = 8,        /* it suits only calls with a job for each multiprocessor */
    TERN_FOR_LONG_WALKS = 16,      /* and this, only those whose queries each see many keys */
    TERN_VALUES_IN_REGISTERS = 32, /* backward, with neither masks nor pages: V has no tile */
    TERN_IN_PAIRS = 64,            /* backward: see kernels/attention/pairs.h */
    TERN_ALL_RESIDENT = 128        /* it fits only if all its resident groups do */
};

/* The first that fits a call is its choice, but those that suit it go before the rest. */
typedef struct {
    int teams, team_m, columns, most_stages, resident;
    int widest; /* head that leaves it registers */
    int suits;  /* the fewest rows */
    int style;
    int dq_m; /* backward: the rows of dQ that a team adds up; 0 if dQ takes a pass of its own */
} tern_attention_tiles;

/* Each list of tiles ends in zeros. If none fits a call, the target's next datapath takes it. */
typedef struct tern_datapath {
    const char *file; /* under kernels/targets */
    const tern_matrix_unit *unit;
    const tern_copy_engine *copies;
    const tern_pipeline *pipeline;
    int team_threads;
    const tern_gemm_tiles *gemm;
    tern_gemm_rates rates;
    const tern_attention_tiles *attention_forward, *attention_backward;
    /* For packed weights. A team makes the transpose, so `team_m` goes in the unit's column steps,
     * and its width in bands. A block is whole records wide, and one deep. */
    const tern_gemm_tiles *packed_gemm;
    /* For sums that are made a step at a time. If NULL, the narrower of `gemm`. */
    const tern_gemm_tiles *stepwise_gemm;
    bool prefers_columns; /* it multiplies faster where both tiles lie by columns */
} tern_datapath;

/* The target's datapath for this dtype that follows `after`, which may be NULL; or NULL. */
const tern_datapath *tern_next_datapath(const tern_limits *limits, int dtype,
                                        const tern_datapath *after);

#endif
