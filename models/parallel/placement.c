#include "models/parallel/placement.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "models/files/io.h"

/* OpenCL's CPUs count only if it has no GPU, since all ranks wait for the slowest. */
static int count_alike(const char *backend) {
    int count = 0, gpus = 0;
    if (tern_backend_count_devices(backend, NULL, &count)) return 0;
    for (int i = 0; i < count; i++) {
        tern_device_info info = TERN_DEVICE_INFO_INIT;
        gpus += !tern_backend_describe_device(backend, i, NULL, &info) && !info.is_cpu;
    }
    return gpus ? gpus : count;
}

/* 0 for an entry that has its number, or that tern_device_open will refuse. */
static int count_devices(const char *entry) {
    int count = 0;
    for (int i = 0; !count && tern_backend_name(i); i++)
        if (!strcmp(entry, "auto") || !strcmp(entry, tern_backend_name(i)))
            count = count_alike(tern_backend_name(i));
    return count;
}

static char *in_lower_case_without_blanks(lm_work *work, const char *text) {
    char *plain = lm_allocate(work, (int64_t)strlen(text) + 1, 1);
    for (char *end = plain; *text; text++)
        if (!isspace((unsigned char)*text)) *end++ = (char)tolower((unsigned char)*text);
    return plain;
}

const char *lm_place_rank(lm_work *work, const char *backend, int local_rank) {
    if (!local_rank) return backend;
    if (!backend) backend = getenv("TERN_BACKEND");
    char *list = in_lower_case_without_blanks(work, backend ? backend : "");
    if (!list[strspn(list, ",")]) list = lm_format(work, "auto");
    const char *placed = "";
    for (const char *entry; (entry = strsep(&list, ","));) {
        int count = count_devices(entry);
        if (count) entry = lm_format(work, "%s:%d", entry, local_rank % count);
        placed = lm_format(work, "%s%s%s", placed, entry, list ? "," : "");
    }
    return placed;
}
