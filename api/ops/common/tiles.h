/* The host's half of the tile layer, kernels/tile.h. A *stack* is a tensor of rank 4: two outer
 * axes, rows and columns, with at most 2^30 of each of the last two. */
#ifndef TERN_API_OPS_COMMON_TILES_H
#define TERN_API_OPS_COMMON_TILES_H

#include "api/ops/common/layout.h"
#include "api/ops/targets/datapath.h"
#include "kernels/tile/matrix.h"

/* TK_BAND, TK_PANEL, TK_TILE_BYTES and TK_TEAM_ROOM_BYTES. */
int tern_band(const tern_datapath *path);
int tern_panel(const tern_datapath *path, int columns);
int tern_tile_bytes(const tern_datapath *path, int rows, int columns);
int tern_team_room_bytes(const tern_datapath *path, int m, int n);

/* The constants that the tile layer is compiled with. */
typedef struct {
    const tern_datapath *path;
    tern_dtype dtype;
    int teams, stages, slot_bytes, room_bytes;
    int resident;      /* groups that should fit on a multiprocessor together */
    bool is_clustered; /* in twos, if the pipeline has clusters */
    bool is_ping_pong; /* each slot is for one team, if the pipeline has a producer */
    /* A datapath that has no use for one of these ignores it. */
    bool cuts_rows;            /* tiles move through views from tk_first_rows */
    bool reads_slots;          /* threads read words from tk_load_words */
    bool has_whole_chunks;     /* all that it loads is a multiple of 8 wide */
    bool has_lean_producer;    /* which leaves two teams 8 more registers */
    bool has_mailbox;          /* through which the producer tells the teams their jobs */
    bool fetches_single_lines; /* for the maps that are passed with it */
    tern_dtype fp8[2];         /* of the factors, if each f16 of their tiles is a pair of fp8 */
    int store_buffers;         /* for each warp; bulk stores need one */
} tern_tiling;

int tern_tiling_threads(const tern_tiling *tiling);
int tern_tiling_shared_bytes(const tern_tiling *tiling);

/* Lowers `resident` to the groups that the chip's shared memory has room for. */
void tern_limit_residents(tern_tiling *tiling, const tern_limits *limits);

/* Its threads, shared memory and constants. */
void tern_set_tiling(tern_variant *variant, const tern_tiling *tiling);

/* As tern_add_launch. With clusters, `groups` is even. */
tern_launch *tern_add_tiled_launch(tern_plan *plan, const char *entry, const tern_tiling *tiling,
                                   int64_t groups);

/* Whether tk_load_tile can read the matrices of a tensor, whose rank is 2 or more: rows must be
 * dense, at multiples of 16 bytes, apart, and less than 2^32 elements so. */
bool tern_is_loadable(const tern_tensor *tensor);

/* A tensor in scratch that they can, of the shape and dtype of `like`. */
tern_tensor tern_add_loadable_scratch(tern_plan *plan, const tern_tensor *like);

/* Put a copy in such scratch in its place: the second, only if it needs one. */
tern_status tern_copy_to_loadable(tern_plan *plan, tern_tensor *tensor, tern_dtype dtype);
tern_status tern_make_loadable(tern_plan *plan, tern_tensor *tensor);

/* Whether tk_store_sums may be bulk: for the tiling's part, for the stack's, and on the whole. */
bool tern_has_bulk_stores(const tern_tiling *tiling);
bool tern_suits_bulk(const tern_tensor *stack);
bool tern_stores_in_bulk(const tern_tiling *tiling, const tern_tensor *stack);

/* Whether tk_read_panel can read it. */
bool tern_reads_in_bulk(const tern_tiling *tiling, const tern_tensor *stack);

/* NULL gives an empty matrix. */
tk_matrix tern_describe_matrix(const tern_tensor *stack);

/* A pointer and a tk_matrix. */
void tern_pass_matrix(tern_launch *launch, const tern_tensor *stack);

/* A TK_INPUT_PARAMETER, for tiles of one size, which a cluster may share. */
void tern_pass_input(tern_launch *launch, const tern_tiling *tiling, const tern_tensor *stack,
                     int rows, int columns, bool is_shared);

/* The same for tk_load_ragged_tile. Its parameter is declared as an output's is. */
void tern_pass_ragged_input(tern_launch *launch, const tern_tiling *tiling,
                            const tern_tensor *stack, int rows, int columns, bool is_shared,
                            bool by_columns);

/* A TK_OUTPUT_PARAMETER. */
void tern_pass_output(tern_launch *launch, const tern_tiling *tiling, const tern_tensor *stack);

#endif
