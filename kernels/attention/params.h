/* The parameters of attention's kernels, which the host includes too. It defines these constants,
 * where a *_TYPE is a tensor's dtype, or 0 if the call has no such tensor:
 *
 *     HEAD, V_HEAD          D and Dv, rounded up: 128
 *     ROWS, COLUMNS         a job's tile of scores, of which a team has TEAM_M rows: 128 x 64, 64
 *     PART                  0, or the channels that a slot holds if whole heads don't fit
 *     VARLEN, COUNTS_TYPE   sequences are packed; key_counts
 *     PAGE, PAGES_TYPE      0, or the keys in a page; page_table
 *     FP8_TYPE              of k and v, if it isn't that of q
 *     DROPS, COUNTER_TYPE   dropout; its device_counter
 *     MASK_TYPE, MAP_QUERIES x MAP_KEYS   the mask; 0, or the size of a block in its map
 *     OUT_TYPE, LONGEST_RUN, IS_BULK      how results are stored
 *     *_AT                  bytes into the room, which has in turn a job's own tiles, two tiles of
 *                           dS or widened keys, the teams' rooms, each slot's words, and the
 * mailbox */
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
    i32 sequence;    /* -1 for the tokens after the last */
} attention_block;

/* A block, or a share of its steps. With each head it makes a job. */
typedef struct {
    attention_block block;
    i32 sample, number; /* the block's number in its sample */
    i32 split, splits;
    i32 first_part; /* of `splits` places for their results, if there are several */
} attention_task;

/* The *statistics* of a block of queries are what backward needs of each: an array for each kind
 * that the call has, and then four words that are 1 if some lse is huge.
 *
 * A large float mask leaves lse too coarse to hold the logarithm of a row's sum. So a call that
 * RENORMALISES first sums P again for such rows, and divides by that. */
enum { STAT_LSE, STAT_MINUS_DELTA, STAT_DROPOUT_HASH };
#define STAT_LOG_SUM (STAT_DROPOUT_HASH + DROPS)
#define STAT_KINDS (2 + DROPS + RENORMALISES)
#define STAT_WORDS(queries, kinds) ((kinds) * (queries) + 4)

/* The values of tern_block_kind, and the side of the blocks that attention_survey.tk sorts. */
enum { BLOCK_HIDDEN, BLOCK_PARTIAL, BLOCK_WHOLE, SURVEYED_BLOCK = 64 };

/* A job's *list* is the number of its steps, and then for each its first column plus these. */
enum { STEP_IS_PARTIAL = 1, STEP_HAS_UNSEEN_KEYS = 2, STEP_FLAGS = 3 };

/* PACKS_GQA: a matrix has the queries of all the heads that share its keys, in one of two orders.
 */
enum { PACKED_BY_HEADS = 1, PACKED_BY_TOKENS };

/* SPLITS: several jobs share the steps of every block, or of those that attention_sort.tk picks. */
enum { SPLITS_ALL = 1, SPLITS_SOME };

enum { WIDEST_RESULT = 256 }; /* a wider one takes several launches */
enum { MAILBOX_BYTES = 128 };

/* Query head m of K/V head g is matrix g * pitch + m of a stack. */
enum { PITCH_Q, PITCH_OUT, PITCH_LSE, PITCH_DOUT, PITCH_DLSE, PITCH_DQ, PITCH_DKV, PITCHES };

/* A small tensor of one or two axes. */
typedef struct {
    i64 offset, strides[2];
} attention_table;

typedef struct {
    attention_table k, v;
} attention_cache_scales;

/* What all kernels of a call share. */
typedef struct {
    tk_matrix mask, map;
    attention_table counts, pages, slopes, sinks;
    tk_divisor kv_heads, queries;
    tk_divisor members; /* query heads for each K/V head */
    i64 counter;
    i64 blocks_at, dropout_hashes_at, stats_at, dq_accum_at, unseen_at,
        ticket_at; /* words into the scratch */
    u64 key_start, first_row;
    i32 pitches[PITCHES];
    i32 unseen_rows[2];    /* how far each sample's, and each K/V head's, are apart */
    i32 rows;              /* of a matrix of queries */
    i32 keys, stat_blocks; /* for one head of one sample */
    i32 pool_pages;        /* that k and v have */
    i32 new_keys;          /* for each sample; if packed, 1 for each query or 0 */
    i32 window_left, window_right, is_top_left;
    float scale, softcap, scale_over_cap, keep_scale, kept_share;
    u32 drop_threshold, unused;
} attention_params;

/* Matrices go in sections, and a section's longest jobs go first. If the jobs are SORTED, a table
 * of tasks covers all samples, and a matrix is only a head. */
typedef struct {
    tk_divisor section_jobs, section_matrices[2]; /* of any section but the last, and of that */
    tk_divisor splits, members; /* matrices for each member, and for each K/V head */
    i64 tasks_at, lists_at, parts_at, pairs_at; /* words into the scratch */
    i32 jobs, last_section, blocks, is_reversed;
    i32 heads_per_job; /* that a job of keys sums over */
    i32 heads, samples;
    i32 list_words, has_lists_by_heads;
    i32 part_rows, most_parts;
    i32 first_channel; /* of the results that this launch finds */
} attention_order;

/* The table of tasks starts with their number, and that of the parts. Then come the task of each
 * part, and all tasks in order. */
enum { TASKS_HEADER = 2 };

typedef struct {
    attention_table starts[2]; /* of the queries and of the keys */
    i32 sequences, blocks, block_size, stats_size;
} attention_packing;

/* How much of the mask differs: 1 along an axis where it repeats. */
typedef struct {
    tk_divisor strips, kv_heads, query_blocks;
    i32 members, queries;
} attention_surveying;

#endif
