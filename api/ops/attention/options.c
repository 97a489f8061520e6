#include "api/ops/attention/options.h"

#include "api/core/args.h"

tern_status tern_take_functions(const tern_attention_functions *theirs,
                                tern_attention_functions *ours) {
    tern_attention_functions a = TERN_ATTENTION_FUNCTIONS_INIT;
    if (theirs) TERN_TAKE_ARGS("functions", theirs, a);
    TERN_REQUIRE_UNUSED(reserved);
    TERN_REQUIRE_WITHIN(tensor_count, 0, TERN_MOST_FUNCTION_TENSORS);
    TERN_REQUIRE(a.tensors || !a.tensor_count, "tensors is NULL");
    TERN_REQUIRE(a.score || !a.derivative, "functions has a derivative, but no score");
    /* Compilers only warn of a function that returns nothing. */
    const char *const names[] = {"score", "derivative", "mask"}, *const texts[] = {
                                                                     a.score, a.derivative, a.mask};
    for (int i = 0; i < TERN_COUNT(names); i++)
        TERN_REQUIRE(!texts[i] || strstr(texts[i], "return"),
                     "%s has no return statement; expected a function's body", names[i]);
    *ours = a;
    return TERN_OK;
}

tern_status tern_take_rope(const tern_rope_args *theirs, tern_rope_args *ours) {
    tern_rope_args a = TERN_ROPE_ARGS_INIT;
    TERN_TAKE_ARGS("rope", theirs, a);
    TERN_REQUIRE(
        !(a.q || a.k || a.v || a.q_out || a.k_out || a.v_out || a.offsets || a.sequence_starts),
        "rope has a tensor that attention supplies; expected only angles and perhaps positions");
    *ours = a;
    return TERN_OK;
}

static tern_status check_pages(tern_attention_problem *p) {
    const tern_tensor *table = p->args.page_table, *k = p->args.k;
    if (!table) return TERN_OK;
    TERN_REQUIRE(table->rank == 2 && table->shape[0] == tern_count_sequences(p),
                 "page_table has shape %s; expected a row for each of %" PRId64 " sequences",
                 TERN_SHAPE(table), tern_count_sequences(p));
    TERN_REQUIRE(table->shape[1] <= TERN_LONGEST_SEQUENCE / tern_max(k->shape[2], 1),
                 "page_table has shape %s; expected at most 2^28 keys in a row's pages",
                 TERN_SHAPE(table));
    p->keys = table->shape[1] * k->shape[2];
    TERN_REQUIRE(k->shape[0] <= INT32_MAX && (k->shape[0] || !p->keys || !table->shape[0]),
                 "k has %" PRId64 " pages; expected 1 to 2^31 - 1", k->shape[0]);
    /* With one page for each, as a cache of whole sequences has, no kernel depends on its size. */
    p->page = table->shape[1] > 1 && p->keys ? k->shape[2] : TERN_LONGEST_SEQUENCE;
    return TERN_OK;
}

static tern_status check_masks(tern_attention_problem *p) {
    tern_attention_args a = p->args;
    int64_t shape[] = {p->samples, p->kv_heads * p->members, p->queries, p->keys};
    if (a.mask) TERN_TRY(tern_broadcast("mask", a.mask, 4, shape, &p->mask));
    TERN_REQUIRE_WITHIN(block_queries, 0, TERN_LONGEST_SEQUENCE);
    TERN_REQUIRE_WITHIN(block_keys, 0, TERN_LONGEST_SEQUENCE);
    if (!a.block_queries || !a.blocks) p->args.block_queries = TERN_ATTENTION_BLOCK;
    if (!a.block_keys || !a.blocks) p->args.block_keys = TERN_ATTENTION_BLOCK;
    shape[2] = tern_divide_up(p->queries, p->args.block_queries),
    shape[3] = tern_divide_up(p->keys, p->args.block_keys);
    return a.blocks ? tern_broadcast("blocks", a.blocks, 4, shape, &p->blocks) : TERN_OK;
}

tern_status tern_check_attention_options(tern_attention_problem *p) {
    const tern_attention_args a = p->args;
    TERN_TRY(check_pages(p));
    TERN_TRY(check_masks(p));
    TERN_REQUIRE(a.softcap == 0 || (a.softcap >= 1e-18f && a.softcap <= 1e18f),
                 "softcap is %g; expected 0 for none, or 1e-18 to 1e18", (double)a.softcap);
    int64_t shape[] = {tern_count_sequences(p), p->kv_heads * p->members};
    if (a.alibi_slopes)
        TERN_TRY(tern_broadcast("alibi_slopes", a.alibi_slopes, 2, shape, &p->slopes));
    TERN_REQUIRE(!a.sinks || !a.query_starts || p->keys || !p->queries,
                 "sinks is given for packed sequences, but k has no keys");
    return tern_check_shape_is("sinks", a.sinks, 1, &shape[1]);
}
