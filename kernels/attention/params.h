/* The parameters of attention's kernels, which the host includes too. */
#ifndef TK_ATTENTION_PARAMS_H
#define TK_ATTENTION_PARAMS_H

#include "common/layout.h"
#include "tile/matrix.h"

/* Some queries or some keys, and their sequence. With VARLEN, a table has these. */
typedef struct {
    i32 query_start, queries, key_start, keys;
    i32 first, stop; /* in the sequence: the block's first row, and the end of rows of its kind */
    i32 first_stats; /* the number of the sequence's first block of stats */
    i32 is_bad;      /* its device data is wrong */
} attention_block;

/* The *statistics* of a block of queries are what backward needs of each: an array for each kind
 * that the call has, and then four words that are 1 if some lse is huge.
 *
 * A large float mask leaves lse too coarse to hold the logarithm of a row's sum. So a call that
 * RENORMALISES first sums P again for such rows, and divides by that. */
enum { STAT_LSE, STAT_DELTA, STAT_DROPOUT_KEY };
#define STAT_LOG_SUM (STAT_DROPOUT_KEY + DROPS)
#define STAT_KINDS (2 + DROPS + RENORMALISES)
#define STAT_WORDS(queries, kinds) ((kinds) * (queries) + 4)

/* Member m of group g of heads is matrix g * pitch + m of a stack. */
enum { PITCH_Q, PITCH_OUT, PITCH_LSE, PITCH_DOUT, PITCH_DLSE, PITCH_DQ, PITCH_DKV, PITCHES };

/* What all kernels of a call share. */
typedef struct {
    tk_matrix mask;
    tk_divisor groups, queries;
    i64 counts_offset, counts_stride, counter;
    i64 blocks_at, dropout_keys_at, stats_at, dq_accum_at; /* words into the scratch */
    u64 key_start, first_row;
    i32 pitches[PITCHES];
    i32 members;           /* query heads in a group */
    i32 rows;              /* of a matrix of queries, which may hold a whole group's */
    i32 keys, stat_blocks; /* for one head of one sample */
    i32 window_left, window_right, is_top_left;
    float scale, keep_scale, kept_share;
    u32 drop_threshold;
} attention_params;

/* A *job* is one block of one matrix. Matrices go in sections, which stay in the cache together,
 * and a section's longest jobs go first. */
typedef struct {
    tk_divisor section_jobs, section_matrices[2]; /* of any section but the last, and of that */
    tk_divisor splits, members;                   /* matrices for each member, and for each group */
    i32 jobs, last_section, blocks, is_reversed;
    i32 walked, padding; /* members that one job goes through */
} attention_order;

typedef struct {
    i64 offsets[2], strides[2]; /* of the queries' starts and of the keys' */
    i32 sequences, blocks, block_size, stats_size;
} attention_packing;

typedef struct {
    tk_divisor width, rows, members;
    i64 parts_at, pairs_at;
    i32 elements, splits;
} attention_merging;

#endif
