/* What an element of the mask adds to a score. */
TK_FUNCTION float mask_bias(TK_GLOBAL const void *mask, i64 index) {
    float bias = 0;
    if (MASK_TYPE == TK_BOOL) return ((TK_GLOBAL const u8 *)mask)[index] ? 0 : -TK_INFINITY;
    tk_load(MASK_TYPE, 1, mask, index, &bias);
    return bias;
}
