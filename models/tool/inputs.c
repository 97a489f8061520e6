#include "models/tool/inputs.h"

#include <inttypes.h>
#include <stdio.h>

#include "models/files/io.h"
#include "models/files/tokens.h"
#include "models/quantizing.h"

inputs read_inputs(lm_work *work, const options *o, const char *folder, lm_ranks *ranks) {
    inputs in = {.folder = folder};
    lm_read_config(work, folder, &in.config, &in.info);
    if (!o->tokens) return in;
    if (!ranks->rank) in.sequences = lm_read_tokens(work, o->tokens, in.config.vocabulary);
    lm_share_sequences(work, ranks, &in.sequences);
    return in;
}

static void open_device(lm_work *work, const options *o) {
    tern_device_options choice = TERN_DEVICE_OPTIONS_INIT;
    choice.backend = o->backend;
    if (work->status) return;
    if (lm_ok(work, o->command == PACK
                        ? tern_device_open_for_pack(o->chip, o->out, &choice, &work->device)
                        : tern_device_open(&choice, &work->device)))
        lm_ok(work, tern_stream_create(work->device, &work->stream));
}

tern_dtype choose_dtype(lm_work *work, const options *o, const inputs *in, command which) {
    tern_dtype saved = in->info.dtype;
    if (o->quantize || in->info.quantization.kind) {
        if (o->dtype == TERN_F32)
            LM_REFUSE(work, "quantised weights need a --dtype of bf16 or f16");
        return o->dtype ? o->dtype : saved == TERN_F16 ? saved : TERN_BF16;
    }
    if (o->dtype) return o->dtype;
    return which == CONVERSE && saved && !lm_describe_device(work).is_cpu ? saved : TERN_F32;
}

stored_model open_model(lm_work *work, const options *o, const inputs *in) {
    stored_model m = {.config = in->config};
    lm_packing asked = lm_usual_packing(o->quantize);
    if (o->quantize && in->info.quantization.kind)
        LM_REFUSE(work, "%s is quantised already, so leave out --quantize", in->folder);
    if (o->is_dry_run)
        lm_pack_layers(&m.config,
                       o->quantize ? asked : lm_usual_packing(in->info.quantization.kind));
    else
        m.checkpoint = lm_open_checkpoint(work, in->folder, &in->info, &m.config, asked);
    open_device(work, o);
    m.dtype = choose_dtype(work, o, in, o->command);
    return m;
}

lm_model *place_model(lm_work *work, const stored_model *m, tern_dtype gradient_dtype) {
    if (!work->status)
        lm_check_room(work, (double)lm_model_bytes(&m->config, m->dtype, gradient_dtype));
    lm_model *model = lm_create_model(work, &m->config, m->dtype, gradient_dtype);
    lm_match_weights(work, m->checkpoint, model);
    return model;
}

lm_model *load_model(lm_work *work, const options *o, const inputs *in, tern_dtype gradient_dtype) {
    stored_model stored = open_model(work, o, in);
    lm_model *model = place_model(work, &stored, gradient_dtype);
    lm_read_weights(work, stored.checkpoint);
    return model;
}

void warn_if_too_long(const inputs *in, int64_t length) {
    if (length > in->info.max_positions && in->config.rope.scaling != TERN_ROPE_DYNAMIC)
        fprintf(stderr,
                "tern-lm: warning: %" PRId64 " tokens are more than the %" PRId64
                " positions that the model was made for\n",
                length, in->info.max_positions);
}
