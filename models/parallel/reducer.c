#include "models/parallel/reducer.h"

#include <string.h>
#include <unistd.h>

#include "models/files/io.h"

enum { STAGED_FLOATS = 4 << 20 };

/* What a rank tells the others. */
typedef struct member {
    tern_device_info device;
    char host[256];
    char obstacle[512]; /* to NCCL, or empty */
} member;

static bool share_device(const member *a, const member *b) {
    return !strcmp(a->host, b->host) && !strcmp(a->device.pci_id, b->device.pci_id);
}

/* NULL if there is none. */
static const char *find_obstacle(lm_work *work, const member *all, int count) {
    for (int i = 0; i < count; i++) {
        if (*all[i].obstacle) return all[i].obstacle;
        if (strcmp(all[i].device.backend, all->device.backend) != 0) return "their backends differ";
        for (int j = 0; j < i; j++)
            if (share_device(&all[j], &all[i]))
                return lm_format(work, "ranks %d and %d share a GPU", j, i);
    }
    return NULL;
}

static const char *list_devices(lm_work *work, const member *all, int count) {
    const char *list = "";
    for (int i = 0; i < count; i++)
        list = lm_format(work, "%s%s%s:%d", list, i ? ", " : "", all[i].device.backend,
                         all[i].device.index);
    return list;
}

static void join_nccl(lm_work *work, lm_ranks *ranks, lm_nccl *nccl) {
    lm_nccl_id id = ranks->rank ? (lm_nccl_id){0} : lm_nccl_create_id(work, nccl);
    if (!lm_all_ok(work, ranks)) return;
    ranks->transport->broadcast(&id, sizeof id, 0);
    lm_nccl_join(work, nccl, &id, ranks->rank, ranks->count);
    lm_abort_if_failed(work, ranks);
}

lm_reducer lm_create_reducer(lm_work *work, lm_ranks *ranks) {
    lm_reducer reducer = {.ranks = ranks};
    member me = {.device = TERN_DEVICE_INFO_INIT};
    if (!work->status) lm_ok(work, tern_device_describe(work->device, &me.device));
    gethostname(me.host, sizeof me.host - 1);
    const char *obstacle;
    lm_nccl *nccl = lm_load_nccl(work, &obstacle);
    if (!nccl) snprintf(me.obstacle, sizeof me.obstacle, "%s", obstacle);
    const member *all = lm_gather(work, ranks, &me, sizeof me);
    if (!all) return reducer;

    obstacle = find_obstacle(work, all, ranks->count);
    if (obstacle)
        reducer.staging = lm_allocate(work, STAGED_FLOATS, sizeof *reducer.staging);
    else
        join_nccl(work, ranks, reducer.nccl = nccl);
    reducer.description = lm_format(
        work, "%d ranks on %s sum with %s", ranks->count, list_devices(work, all, ranks->count),
        obstacle ? lm_format(work, "MPI (%s)", obstacle) : lm_nccl_name(nccl));
    return reducer;
}

void lm_destroy_reducer(lm_work *work, const lm_reducer *reducer) {
    lm_nccl_leave(work, reducer->nccl);
}

/* A rank whose copy fails goes on exchanging, or the others would wait for ever. */
static void sum_on_host(lm_work *work, const lm_reducer *reducer, const tern_tensor *tensor) {
    int64_t size = lm_element_count(tensor);
    tern_tensor flat = lm_reshaped(work, *tensor, LM_SHAPE(size));
    for (int64_t start = 0; start < size; start += STAGED_FLOATS) {
        int64_t count = size - start < STAGED_FLOATS ? size - start : STAGED_FLOATS;
        tern_tensor part = lm_sliced(work, flat, 0, start, start + count);
        lm_download(work, reducer->staging, &part);
        reducer->ranks->transport->sum(reducer->staging, (int)count);
        lm_upload(work, &part, reducer->staging);
    }
}

void lm_reduce(lm_work *work, const lm_reducer *reducer, const tern_tensor *tensors,
               int64_t count) {
    /* So that a failure in the earlier work is known while the ranks can still agree on it. */
    if (!work->status) lm_ok(work, tern_stream_wait(work->stream));
    if (!lm_all_ok(work, reducer->ranks)) return;
    if (reducer->nccl) {
        lm_nccl_sum(work, reducer->nccl, tensors, count);
        lm_abort_if_failed(work, reducer->ranks);
    } else {
        for (int64_t i = 0; i < count; i++) sum_on_host(work, reducer, &tensors[i]);
        lm_all_ok(work, reducer->ranks);
    }
}
