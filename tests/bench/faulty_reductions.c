/* Linked around two ops, so that each gets a reduction wrong and all its rows right. */
#include <stdlib.h>
#include <tern/tern.h>

typedef tern_status loss_op(tern_stream *stream, const tern_cross_entropy_args *args);
loss_op real_loss __asm__("__real_tern_cross_entropy");
loss_op faulty_loss __asm__("__wrap_tern_cross_entropy");

typedef tern_status norm_op(tern_stream *stream, const tern_norm_backward_args *args);
norm_op real_norm __asm__("__real_tern_rms_norm_backward");
norm_op faulty_norm __asm__("__wrap_tern_rms_norm_backward");

tern_status faulty_loss(tern_stream *stream, const tern_cross_entropy_args *args) {
    tern_cross_entropy_args changed = *args;
    if (getenv("FAULT") && args->reduction == TERN_REDUCE_MEAN) changed.reduction = TERN_REDUCE_SUM;
    return real_loss(stream, &changed);
}

/* A second call writes dweight again, from all rows but the first. */
tern_status faulty_norm(tern_stream *stream, const tern_norm_backward_args *args) {
    tern_status status = real_norm(stream, args);
    if (!getenv("FAULT")) return status;
    tern_norm_backward_args changed = *args;
    const tern_tensor **by_row[] = {&changed.x, &changed.rstd, &changed.dout, &changed.dx};
    tern_tensor views[4];
    for (int i = 0; i < 4 && !status; i++) {
        status = tern_tensor_slice(*by_row[i], 0, 1, args->x->shape[0], &views[i]);
        *by_row[i] = &views[i];
    }
    return status ? status : real_norm(stream, &changed);
}
