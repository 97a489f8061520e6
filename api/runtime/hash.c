#include "api/runtime/hash.h"

#include <string.h>

__extension__ typedef unsigned __int128 wide;

/* A permutation, so inputs that differ in one block never collide. Two rounds carry each bit to all
 * the others. */
static wide mix(wide x) {
    const wide golden = (wide)0x9e3779b97f4a7c15 << 64 | 0xf39cc0605cedc835;
    for (int round = 0; round < 2; round++) x ^= x >> 64, x *= golden;
    return x ^ x >> 64;
}

tern_hash tern_hash_bytes(tern_hash before, const void *bytes, size_t size) {
    wide state = mix(((wide)before.high << 64 | before.low) + size + 1);
    for (size_t at = 0; at < size; at += sizeof state) {
        wide block = 0;
        memcpy(&block, (const char *)bytes + at,
               size - at < sizeof block ? size - at : sizeof block);
        state = mix(state ^ block);
    }
    return (tern_hash){(uint64_t)state, (uint64_t)(state >> 64)};
}
