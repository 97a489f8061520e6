#include "models/tool/inputs.h"

#include <inttypes.h>
#include <stdio.h>

#include "models/files/tokens.h"

inputs read_inputs(lm_work *work, const options *o, const char *folder, lm_ranks *ranks) {
    inputs in = {.folder = folder};
    lm_read_config(work, folder, &in.config, &in.info);
    if (!ranks->rank) in.sequences = lm_read_tokens(work, o->tokens, in.config.vocabulary);
    lm_share_sequences(work, ranks, &in.sequences);
    return in;
}

lm_model *load_model(lm_work *work, const options *o, const inputs *in, tern_dtype gradient_dtype) {
    tern_device_options choice = TERN_DEVICE_OPTIONS_INIT;
    choice.backend = o->backend;
    if (!work->status && lm_ok(work, tern_device_open(&choice, &work->device)))
        lm_ok(work, tern_stream_create(work->device, &work->stream));
    lm_model *model = lm_create_model(work, &in->config, o->dtype, gradient_dtype);
    lm_load_weights(work, in->folder, &in->info, model);
    return model;
}

void warn_if_too_long(const inputs *in, int64_t length) {
    if (length > in->info.max_positions && in->config.rope.scaling != TERN_ROPE_DYNAMIC)
        fprintf(stderr,
                "tern-lm: warning: %" PRId64 " tokens are more than the %" PRId64
                " positions that the model was made for\n",
                length, in->info.max_positions);
}
