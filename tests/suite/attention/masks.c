/* Maps of blocks, masks in tiles, and the mask's gradient. */
#include "tests/suite/full.h"
#include "tests/support/attention.h"

enum { HIDDEN = TERN_BLOCK_HIDDEN, PARTIAL = TERN_BLOCK_PARTIAL, WHOLE = TERN_BLOCK_WHOLE };

TEST(attention_blocks_are_hidden_whole_or_partial) {
    const tern_tensor *mask = constant(t, TERN_BF16, SHAPE(70, 200), 0),
                      *top = sliced(t, mask, 0, 0, 64);
    set_uniform(t, sliced(t, top, 1, 0, 65), -INFINITY, -INFINITY);
    set_element(t, mask, 69 * 200 + 199, 0.5);
    tern_attention_blocks_args a = TERN_ATTENTION_BLOCKS_ARGS_INIT;
    a.mask = mask, a.queries = 70, a.keys = 200, a.blocks = blank(t, TERN_U8, SHAPE(1, 1, 2, 4));
    check_attention_blocks(t, &a);
    expect_values(t, a.blocks, VALUES(HIDDEN, PARTIAL, WHOLE, WHOLE, WHOLE, WHOLE, WHOLE, PARTIAL),
                  0);
}

/* Causal documents of 150, 200 and 162 tokens. The keys of the first 40 are padding, and NaN. */
static tern_attention_args documents(test_context *t, tern_dtype mask_dtype, int64_t head) {
    enum { TOKENS = 512, PADDING = 40 };
    if (t->is_tiny) skip();
    t->layout = DENSE;
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){1, 2, 1, TOKENS, TOKENS, head, head});
    double *entries = temporary(t, (int64_t)TOKENS * TOKENS);
    for (int i = 0; i < TOKENS * TOKENS; i++) {
        int query = i / TOKENS, key = i % TOKENS;
        bool is_seen = key <= query && key >= (query < 150 ? PADDING : query < 350 ? 150 : 350);
        entries[i] = mask_dtype == TERN_BOOL ? is_seen
                     : !is_seen              ? -INFINITY
                     : query < 350           ? 0
                                             : (double)pick(t, -8, 8) / 4;
    }
    a.mask = filled(t, mask_dtype, SHAPE(TOKENS, TOKENS), entries);
    set_uniform(t, sliced(t, a.k, 2, 0, PADDING), NAN, NAN),
        set_uniform(t, sliced(t, a.v, 2, 0, PADDING), NAN, NAN);
    return a;
}

TEST(attention_takes_documents_as_a_bool_mask) {
    tern_attention_args a = documents(t, TERN_BOOL, 64);
    check_attention_both_ways(t, &a);
}

FULL_TEST(attention_takes_masks_of_every_dtype_in_tiles) {
    tern_randomness randomness = TERN_RANDOMNESS_INIT;
    const tern_dtype dtypes[] = {TERN_BOOL, TERN_BF16, TERN_F32};
    for (int i = 0; i < 2 * COUNT(dtypes); i++, test_end(t)) {
        tern_attention_args a = documents(t, dtypes[i / 2], i % 2 ? 128 : 64);
        a.randomness = &randomness, a.dropout_rate = i % 2 ? 0 : 0.25;
        tern_attention_backward_args b = check_attention_both_ways(t, &a);
        b.deterministic = 1;
        check_attention_backward(t, &b);
    }
}

TEST(attention_with_a_map_made_before_gives_the_same_bits) {
    tern_attention_args a = documents(t, TERN_BF16, 64);
    OK(tern_attention(t->stream, &a));
    const double *expected = values_of(t, a.out);
    tern_attention_blocks_args sorting = TERN_ATTENTION_BLOCKS_ARGS_INIT;
    sorting.mask = a.mask, sorting.queries = sorting.keys = 512;
    a.blocks = sorting.blocks = blank(t, TERN_U8, SHAPE(1, 1, 8, 8)), a.out = blank_like(t, a.out);
    OK(tern_attention_blocks(t->stream, &sorting));
    OK(tern_attention(t->stream, &a));
    expect_values(t, a.out, expected, 0);
}

/* A weight of 0 would spread the NaN in a key that some other query sees. */
TEST(attention_does_not_touch_a_hidden_block) {
    if (t->is_tiny) skip();
    tern_attention_args a =
        attention_of(t, TERN_BF16, (attention_sizes){1, 1, 1, 1536, 1536, 64, 64});
    a.blocks = filled(t, TERN_BOOL, SHAPE(2, 2), VALUES(1, 0, 0, 1)),
    a.block_queries = a.block_keys = 768;
    set_uniform(t, sliced(t, a.v, 2, 0, 768), 3, 3),
        set_uniform(t, sliced(t, a.v, 2, 1024, 1536), NAN, NAN);
    OK(tern_attention(t->stream, &a));
    expect_constant(t, sliced(t, a.out, 2, 0, 768), 3, 0.02);
}

TEST(attention_sums_a_bias_gradient_over_its_broadcast_axes) {
    int64_t n = t->is_tiny ? 24 : 80;
    t->layout = DENSE;
    tern_attention_args a = attention_of(t, TERN_BF16, (attention_sizes){2, 2, 1, n, n, 64, 64});
    const int64_t shapes[][4] = {{2, 2, n, n}, {1, 2, n, n}, {2, 1, 1, n}};
    for (int i = 0; i < COUNT(shapes); i++) {
        a.mask = normal(t, TERN_BF16, 4, shapes[i]);
        write_exact(t, (reference_call){expect_attention, &a});
        tern_attention_backward_args b = attention_backward_of(t, &a);
        b.dmask = blank_like(t, a.mask), b.deterministic = i == 2;
        check_attention_backward(t, &b);
    }
}
