#include "models/parallel/ranks.h"

#include <stdlib.h>
#include <string.h>

#include "models/files/io.h"

/* Open MPI's variable, and that of MPICH and its kin. */
static long count_launched(void) {
    const char *text = getenv("OMPI_COMM_WORLD_SIZE");
    if (!text) text = getenv("PMI_SIZE");
    return text ? strtol(text, NULL, 10) : 1;
}

lm_ranks lm_join_ranks(lm_work *work) {
    lm_ranks ranks = {.count = 1};
    long launched = count_launched();
    if (launched < 2) return ranks;
    lm_start_transport(work, &ranks);
    if (ranks.count != launched)
        LM_REFUSE(work,
                  "%ld ranks were started, but MPI sees %d; use the mpirun of this build's MPI",
                  launched, ranks.count);
    return ranks;
}

void lm_leave_ranks(const lm_ranks *ranks) {
    if (ranks->transport) ranks->transport->stop();
}

static void take_on_failure(lm_work *work, const lm_ranks *ranks, int rank, tern_status status) {
    char message[sizeof work->message];
    memcpy(message, work->message, sizeof message);
    ranks->transport->broadcast(message, sizeof message, rank);
    work->status = TERN_OK;
    if (rank)
        lm_fail(work, status, "rank %d: %s", rank, message);
    else
        lm_fail(work, status, "%s", message);
}

bool lm_all_ok(lm_work *work, lm_ranks *ranks) {
    if (ranks->count == 1 || ranks->have_failed) return !work->status;
    tern_status statuses[ranks->count];
    ranks->transport->gather(&work->status, statuses, sizeof *statuses);
    for (int rank = 0; rank < ranks->count && !ranks->have_failed; rank++) {
        ranks->have_failed = statuses[rank] != TERN_OK;
        if (ranks->have_failed) take_on_failure(work, ranks, rank, statuses[rank]);
    }
    return !work->status;
}

void lm_abort_if_failed(const lm_work *work, const lm_ranks *ranks) {
    if (!work->status) return;
    fprintf(stderr, "tern-lm: rank %d: %s\n", ranks->rank, work->message);
    ranks->transport->abort();
}

const void *lm_gather(lm_work *work, lm_ranks *ranks, const void *mine, int size) {
    if (!lm_all_ok(work, ranks)) return NULL;
    void *all = lm_allocate(work, ranks->count, size);
    if (ranks->count == 1) return memcpy(all, mine, size);
    ranks->transport->gather(mine, all, size);
    return all;
}

void lm_share_sequences(lm_work *work, lm_ranks *ranks, lm_sequences *sequences) {
    if (ranks->count == 1 || !lm_all_ok(work, ranks)) return;
    const lm_transport *transport = ranks->transport;
    transport->broadcast(&sequences->count, sizeof sequences->count, 0);
    int64_t count = sequences->count, total = 0;
    if (ranks->rank) sequences->list = lm_allocate(work, count, sizeof *sequences->list);
    lm_sequence *list = sequences->list;
    /* For the lengths. Rank 0's pointers come too, and are replaced. */
    transport->broadcast(list, count * (int64_t)sizeof *list, 0);
    for (int64_t i = 0; i < count; i++) total += list[i].length;
    int32_t *ids = lm_allocate(work, total, sizeof *ids);
    for (int64_t i = 0, start = 0; i < count; start += list[i++].length) {
        if (!ranks->rank) memcpy(ids + start, list[i].ids, list[i].length * sizeof *ids);
        list[i].ids = ids + start;
    }
    transport->broadcast(ids, total * (int64_t)sizeof *ids, 0);
}
