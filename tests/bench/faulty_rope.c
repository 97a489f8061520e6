/* Linked around tern_rope, so that the tests can see what tern-bench makes of a broken op. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <tern/tern.h>
#include <unistd.h>

tern_status real_rope(tern_stream *stream, const tern_rope_args *args) __asm__("__real_tern_rope");
tern_status faulty_rope(tern_stream *stream,
                        const tern_rope_args *args) __asm__("__wrap_tern_rope");

static tern_status rotate_tokens(tern_stream *stream, tern_rope_args args, int64_t start,
                                 int64_t stop) {
    const tern_tensor **by_token[] = {&args.q,     &args.k,   &args.q_out,
                                      &args.k_out, &args.cos, &args.sin};
    tern_tensor views[6];
    for (int i = 0; i < 6; i++) {
        tern_status status = tern_tensor_slice(*by_token[i], -2, start, stop, &views[i]);
        if (status) return status;
        *by_token[i] = &views[i];
    }
    return real_rope(stream, &args);
}

tern_status faulty_rope(tern_stream *stream, const tern_rope_args *args) {
    const char *fault = getenv("FAULT");
    tern_rope_args changed = *args;
    if (!fault) return real_rope(stream, args);
    if (!strcmp(fault, "crash")) raise(SIGKILL);
    if (!strcmp(fault, "kill")) kill(getppid(), SIGKILL), raise(SIGKILL);
    if (!strcmp(fault, "interrupt")) { /* hangs, and the user presses Ctrl-C */
        pid_t bench = getppid();
        while (!sleep(1) && getppid() == bench) kill(bench, SIGINT);
    }
    if (!strcmp(fault, "scale")) changed.scale *= 2;
    if (!strcmp(fault, "swap")) changed.cos = args->sin, changed.sin = args->cos;
    if (!strcmp(fault, "hole")) {
        /* A quarter of the way along is outside every window that the reference checks. */
        int64_t tokens = args->cos->shape[0], hole = tokens / 4;
        tern_status status = rotate_tokens(stream, changed, 0, hole);
        return status ? status : rotate_tokens(stream, changed, hole + 1, tokens);
    }
    return real_rope(stream, &changed);
}
