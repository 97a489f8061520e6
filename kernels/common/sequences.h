/* Packed sequences: sequence i is tokens starts[i] <= t < starts[i + 1] of `tokens`. The starts
 * are device data, so any of them may be wrong. */
typedef struct {
    TK_GLOBAL const void *starts;
    int dtype;
    i64 offset, stride, count, tokens;
} tk_sequences;

TK_FUNCTION i64 tk_sequence_start(tk_sequences s, i64 i) {
    return tk_load_index(s.dtype, s.starts, s.offset + i * s.stride);
}

/* Whether start i, of 0 to count, is in range and in order with its neighbours. */
TK_FUNCTION int tk_start_is_sound(tk_sequences s, i64 i) {
    i64 start = tk_sequence_start(s, i),
        next = i < s.count ? tk_sequence_start(s, i + 1) : s.tokens;
    return (i ? start >= tk_sequence_start(s, i - 1) : start == 0) && start >= 0 && start <= next &&
           start <= s.tokens;
}

/* The token's sequence; `count` if it lies after the last; -1 if a bad start bounds it. */
TK_FUNCTION i64 tk_find_sequence(tk_sequences s, i64 token) {
    i64 low = 0, high = s.count;
    while (low < high) {
        i64 middle = (low + high + 1) / 2;
        if (tk_sequence_start(s, middle) <= token)
            low = middle;
        else
            high = middle - 1;
    }
    return tk_start_is_sound(s, low) && (low == s.count || tk_start_is_sound(s, low + 1)) ? low
                                                                                          : -1;
}
