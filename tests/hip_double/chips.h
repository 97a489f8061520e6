/* The chips that the double can be. */
#ifndef HIP_DOUBLE_CHIPS_H
#define HIP_DOUBLE_CHIPS_H

#include <string.h>

typedef struct {
    const char *isa, *arch, *name;
    int units, lds_bytes;
} modelled_chip;

static const modelled_chip modelled_chips[] = {
    {"amdgcn-amd-amdhsa--gfx90a", "gfx90a:sramecc+:xnack-", "an MI210", 3, 64 << 10},
    {"amdgcn-amd-amdhsa--gfx942", "gfx942:sramecc+:xnack-", "an MI300X", 4, 64 << 10},
    {"amdgcn-amd-amdhsa--gfx950", "gfx950:sramecc+:xnack-", "an MI355X", 4, 160 << 10},
    {"amdgcn-amd-amdhsa--gfx1100", "gfx1100", "an RX 7900", 3, 64 << 10},
    {"amdgcn-amd-amdhsa--gfx1201", "gfx1201", "an RX 9070", 2, 64 << 10}};
enum { MODELLED_CHIPS = sizeof modelled_chips / sizeof *modelled_chips };

/* Whatever :features follow its name. NULL if it isn't one of them. */
static inline const modelled_chip *chip_named(const char *arch) {
    size_t length = strcspn(arch, ":");
    for (const modelled_chip *c = modelled_chips; c < modelled_chips + MODELLED_CHIPS; c++)
        if (strcspn(c->arch, ":") == length && !strncmp(c->arch, arch, length)) return c;
    return NULL;
}

#endif
