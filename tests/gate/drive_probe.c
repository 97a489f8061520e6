#include "tests/gate/drive.h"

#include <stdio.h>

bool drive_probe(tern_device *device, recording *r) {
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.entry = EXCHANGE_PROBE, options.threads = 32;
    options.source = "TK_KERNEL " EXCHANGE_PROBE "(TK_GLOBAL float *x) {\n"
                     "    TK_REDUCTION_ROOM(room, 1);\n"
                     "    float sum = tk_row_sum(x[tk_thread()], 32, room);\n"
                     "    if (tk_thread() == 0) x[32] = sum;\n"
                     "}\n";
    tern_stream *stream = NULL;
    tern_kernel *kernel = NULL;
    tern_argument x = {0};
    r->is_timing = true; /* so that every choice of kernels has it */
    bool ok = !tern_stream_create(device, &stream) && !tern_buffer_create(device, 256, &x.buffer) &&
              !tern_kernel_create(device, &options, &kernel) &&
              !tern_kernel_launch(stream, kernel, 1, &x, 1);
    r->is_timing = false;
    if (!ok) puts(tern_last_error());
    tern_kernel_destroy(kernel);
    tern_buffer_destroy(x.buffer);
    tern_stream_destroy(stream);
    return ok;
}
