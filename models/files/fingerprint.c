#include "models/files/fingerprint.h"

#include "models/files/safetensors.h"

#include <inttypes.h>

/* FNV-1a. */
static const uint64_t basis = 0xcbf29ce484222325, prime = 0x100000001b3;

static uint64_t mix(uint64_t hash, const void *data, int64_t size) {
    for (int64_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)data)[i]) * prime;
    return hash;
}

const char *lm_fingerprint_model(lm_work *work, const char *folder) {
    contents config = lm_read_file(work, lm_path_in(work, folder, "config.json"));
    uint64_t hash = mix(basis, config.bytes, (int64_t)config.size);
    lm_stored_tensors stored = lm_read_safetensors(work, folder);
    for (int64_t i = 0; i < stored.count; i++) {
        const lm_stored_tensor *tensor = &stored.list[i];
        char start[4096] = {0};
        int64_t size = tensor->size < LM_COUNT(start) ? tensor->size : LM_COUNT(start);
        lm_file file = lm_open_file(work, tensor->path);
        lm_read_bytes(work, &file, tensor->offset, start, size);
        lm_close_file(work, &file);
        hash = mix(hash, start, size);
    }
    return lm_format(work, "%016" PRIx64, hash);
}

const char *lm_fingerprint_sequences(lm_work *work, lm_sequences sequences) {
    uint64_t hash = basis;
    for (const lm_sequence *s = sequences.list; s < sequences.list + sequences.count; s++) {
        hash = mix(hash, &s->length, sizeof s->length);
        hash = mix(hash, s->ids, s->length * (int64_t)sizeof *s->ids);
    }
    return lm_format(work, "%016" PRIx64, hash);
}
