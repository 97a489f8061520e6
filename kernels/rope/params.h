/* The parameters of rope.tk, which the host includes too. */
#include "common/layout.h"

enum { ROPE_FROM_COS_SIN, ROPE_FROM_ANGLES, ROPE_FROM_FREQUENCIES };
enum { COLUMNS = 32 };

/* A thread's slot is two runs of channels: partners if they rotate, else any two. */
#define ROPE_SLOTS(dim, rotated, run) \
    ((rotated) / 2 / (run) + (((dim) - (rotated)) / (run) + 1) / 2)

/* How many heads a thread takes at once, where each is read or written so many times. */
#define ROPE_DEPTH(depth, reads, writes) ((reads) > 1 || (writes) > 1 ? 1 : (depth))

/* Head h lies h * head + g * gap on, where its group g is (h * per_group) >> 32. */
typedef struct {
    i64 offset, batch, token, channel, head, gap;
    u64 per_group;
} rope_heads;

typedef struct {
    i64 offset, batch, row, channel;
} rope_table;

typedef struct {
    i64 offset, batch, token;
} rope_indices;

typedef struct {
    rope_heads in[3], out[3]; /* Q, K, V */
    rope_indices indices;     /* positions, or the sequences' offsets */
    rope_indices starts;
    rope_table cos, sin; /* angles or frequencies stand in cos */
    tk_divisor inner;    /* tokens are numbered as they lie in memory: B or S is inside */
    tk_divisor all_lanes;
    i64 tokens, sequences, table_rows, first_position;
    i32 heads[3]; /* before any are repeated */
    i32 lanes[3];
    i32 batch_is_inner, accumulate;
    float scale;
    i32 padding;
} rope_params;

/* For dcos and dsin. */
typedef struct {
    rope_heads x[2];       /* Q and K before the rotation */
    rope_table dcos, dsin; /* here a token's row is its index in the sample */
    i64 rows_offset, rows_batch, table_batch;
} rope_gradient_params;
