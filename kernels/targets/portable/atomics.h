/* For chips with no atomic addition of floats. */
TK_FUNCTION void tk_atomic_add(TK_GLOBAL float *total, float x) {
    u32 guess, found = 0;
    do {
        guess = found;
        found = tk_compare_and_swap((TK_GLOBAL u32 *)total, guess, tk_bits(tk_float(guess) + x));
    } while (found != guess);
}
