/* The random draws that docs/ops.md defines. The host includes this too, for the start of a key. */
#define RANDOM_STEP 0x9e3779b97f4a7c15ul

TK_FUNCTION u64 random_mix(u64 z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ul;
    z = (z ^ z >> 27) * 0x94d049bb133111ebul;
    return z ^ z >> 31;
}

/* A key comes in two parts, since the counter may be on the device. */
TK_FUNCTION u64 random_key_start(u64 seed, u64 site, u64 counter) {
    return random_mix(random_mix(seed + RANDOM_STEP) + site * RANDOM_STEP) + counter * RANDOM_STEP;
}
TK_FUNCTION u64 random_key(u64 start, u64 device_counter) {
    return random_mix(start + device_counter * RANDOM_STEP);
}

TK_FUNCTION u64 random_row_key(u64 key, u64 row) {
    return random_mix(key + (row + 1) * RANDOM_STEP);
}
TK_FUNCTION u64 random_bits(u64 row_key, u32 column) {
    return random_mix(row_key + ((u64)column + 1) * RANDOM_STEP);
}

/* Dropout keeps an element if its row's factor times its column's is above a threshold. */
TK_FUNCTION u32 dropout_row_factor(u64 row_key) { return (u32)(row_key >> 32) | 1; }
TK_FUNCTION u32 dropout_column_factor(u64 key, u32 column) {
    u32 x = column * 0x9e3779b9u + (u32)key;
    x = (x ^ x >> 16) * 0x7feb352du;
    return (x ^ x >> 15) | 1;
}

/* A token's draw in sampling. */
TK_FUNCTION u32 sample_draw(u64 row_key, u32 column) {
    u32 x = column * 0x9e3779b9u + (u32)row_key;
    x = (x ^ x >> 16) * 0x7feb352du;
    return (x ^ x >> 15 ^ (u32)(row_key >> 32)) * 0x846ca68bu;
}
