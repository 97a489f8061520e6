#include "tests/gate/loop.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool is(const instruction *i, const char *pattern) {
    return !fnmatch(pattern, i->text, FNM_EXTMATCH);
}

bool is_product(const instruction *i) { return is(i, "v_@(mfma|wmma)_*"); }
static bool is_tile_load(const instruction *i) { return is(i, "global_load_@(dwordx4|b128) *"); }

/* For each lane, of an instruction on shared memory. */
static int words_of(const instruction *i) {
    int words = is(i, "*_b128 *") ? 4 : is(i, "*_b96 *") ? 3 : is(i, "*_b64 *") ? 2 : 1;
    return is(i, "ds_@(read|write)2*") ? 2 * words : words;
}

/* A wave issues an instruction every 4 cycles. Some run at a quarter of that rate, and a write to
 * shared memory sends its address and each word in turn. */
static int issue_cycles(const instruction *i) {
    if (is(i, "ds_write*")) return 4 + 4 * words_of(i);
    if (is(i, "s_nop *")) return 4 + 4 * (int)strtol(i->text + strlen("s_nop"), NULL, 0);
    return is(i, "v_@(exp_|log_|rcp_|rsq_|sqrt_|mul_lo_u32|mul_hi_[ui]32 |mad_[ui]64)*") ? 16 : 4;
}

/* Shared memory moves 128 bytes in a cycle, and the four SIMDs take turns at it. */
static int shared_cycles(const instruction *i) { return is(i, "ds_*") ? 4 * 2 * words_of(i) : 0; }

/* One wave alone, in order. Other instructions issue while a matrix instruction runs, but for those
 * on pairs of floats, which need its multipliers. */
static int matrix_percent(const instruction *const *step, long count) {
    long now = 0, unit_is_free = 0, matrix = 0, shared = 0;
    for (const instruction *const *i = step; i < step + count; i++) {
        if ((is_product(*i) || is(*i, "v_pk_*_f32 *")) && now < unit_is_free) now = unit_is_free;
        int passes = !is_product(*i) ? 0 : is(*i, "*_16x16x4_*") ? 32 : 16;
        if (passes) unit_is_free = now + passes, matrix += passes;
        now += issue_cycles(*i), shared += shared_cycles(*i);
    }
    if (now < unit_is_free) now = unit_is_free;
    long cycles = now > shared ? now : shared;
    return cycles ? (int)(100 * matrix / cycles) : 0;
}

/* How many loads it lets go on, or -1 if it doesn't wait for them. */
static long loads_left_by(const instruction *i) {
    const char *operand = strchr(i->text, ' '), *count = strstr(i->text, "vmcnt(");
    if (is(i, "s_wait_loadcnt *")) return strtol(operand, NULL, 0);
    if (is(i, "s_wait_loadcnt_dscnt *")) return strtol(operand, NULL, 0) >> 8;
    return count ? strtol(count + strlen("vmcnt("), NULL, 10) : -1;
}

static bool multiplies_before_writing(const instruction *const *step, long count, long from) {
    for (long i = from; i < from + count && !is(step[i % count], "ds_@(write|store)*"); i++)
        if (is_product(step[i % count])) return true;
    return false;
}

/* Goes round twice, since a step waits for the loads of the one before. They end in order, and CDNA
 * counts stores and atomics among them. */
static int count_early_waits(const instruction *const *step, long count) {
    const char *counted = "@(global|flat|scratch)_load*";
    for (long i = 0; i < count; i++)
        if (is(step[i], "v_mfma_*")) counted = "@(global|flat|scratch)_*";
    long under_way = 0, oldest = 0, last_product = -1;
    int waits = 0;
    for (long n = 0; n < 2 * count; n++) {
        const instruction *i = step[n % count];
        under_way += is(i, counted);
        if (is_product(i)) last_product = n;
        for (long left = loads_left_by(i); left >= 0 && under_way > left; oldest++) {
            under_way -= is(step[oldest % count], counted);
            waits += n >= count && is_tile_load(step[oldest % count]) &&
                     (oldest > last_product || multiplies_before_writing(step, count, n));
        }
    }
    return waits;
}

static main_loop judge(const instruction *const *step, long count) {
    main_loop loop = {.instructions = (int)count};
    for (long i = 0; i < count; i++) {
        loop.products += is_product(step[i]);
        loop.narrow_reads += is(step[i], "ds_@(read|load)_[ui]@(8|16)*");
    }
    if (!loop.products) return (main_loop){0};
    loop.early_waits = count_early_waits(step, count);
    loop.matrix_percent = matrix_percent(step, count);
    return loop;
}

/* In reverse postorder, only a loop's way back leads to an earlier instruction. */
typedef struct {
    long next[2]; /* or -1 */
    long worth;   /* for a step to have it */
    long rank;    /* 0 if it is never reached */
    long best, before;
} node;

static node node_of(listing code, long n) {
    const instruction *i = &code.at[n];
    bool goes_on = n + 1 < code.count && !is(i, "s_@(branch|endpgm|setpc|trap)*");
    bool is_wanted = is_product(i) || is_tile_load(i) || is(i, "global_atomic_add_f32 *");
    /* Without this, the way past the last tile would be cheaper than finding the next. */
    long cost = is(i, "v_lshl_add_u64 *") ? -200 : issue_cycles(i);
    return (node){{goes_on ? n + 1 : -1, i->target}, is_wanted ? 1 << 20 : -cost, 0, 0, 0};
}

/* Fills `order` from its end, and gives the first rank. */
static long rank_nodes(node *nodes, long count, long *order, long *stack) {
    long depth = 1, rank = count + 1;
    for (stack[0] = 0, nodes[0].rank = -1; depth;) {
        const long *next = nodes[stack[depth - 1]].next;
        int way = next[0] >= 0 && !nodes[next[0]].rank ? 0 : 1;
        if (next[way] >= 0 && !nodes[next[way]].rank)
            nodes[stack[depth++] = next[way]].rank = -1;
        else
            order[--rank] = stack[--depth], nodes[order[rank]].rank = rank;
    }
    return rank;
}

/* The best way from `head` round to itself, in `step`. Gives its length, or 0. */
static long find_step(listing code, node *nodes, const long *order, long head,
                      const instruction **step) {
    long last = -1, length = 0;
    for (long n = 0; n < code.count; n++) nodes[n].before = -1;
    nodes[head].best = 0, nodes[head].before = head;
    for (long rank = nodes[head].rank; rank <= code.count; rank++) {
        const node *from = &nodes[order[rank]];
        for (int way = 0; way < 2 && from->before >= 0; way++) {
            if (from->next[way] == head && (last < 0 || from->best > nodes[last].best))
                last = order[rank];
            node *to = from->next[way] < 0 ? NULL : &nodes[from->next[way]];
            if (to && to->rank > rank && (to->before < 0 || from->best + to->worth > to->best))
                to->best = from->best + to->worth, to->before = order[rank];
        }
    }
    if (last < 0) return 0;
    for (long n = last; length++, n != head;) n = nodes[n].before;
    for (long n = last, i = length; i--; n = nodes[n].before) step[i] = &code.at[n];
    return length;
}

main_loop read_main_loop(listing code) {
    size_t size = (size_t)code.count + 1;
    node *nodes = calloc(size, sizeof *nodes);
    long *order = calloc(size, sizeof *order), *stack = calloc(size, sizeof *stack);
    bool *is_head = calloc(size, sizeof *is_head);
    const instruction **step = calloc(size, sizeof(instruction *));
    if (!nodes || !order || !stack || !is_head || !step) abort();
    for (long n = 0; n < code.count; n++) nodes[n] = node_of(code, n);
    for (long rank = code.count ? rank_nodes(nodes, code.count, order, stack) : 1;
         rank <= code.count; rank++)
        for (int way = 0; way < 2; way++) {
            long next = nodes[order[rank]].next[way];
            if (next >= 0 && nodes[next].rank <= rank) is_head[next] = true;
        }

    main_loop best = {0};
    for (long head = 0; head < code.count; head++) {
        main_loop loop = judge(step, is_head[head] ? find_step(code, nodes, order, head, step) : 0);
        if (loop.matrix_percent > best.matrix_percent) best = loop;
    }
    free(nodes), free(order), free(stack), free(is_head), free(step);
    return best;
}
