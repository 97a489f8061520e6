/* Rotates one head of two channels at two positions, on the best device there is. */
#include <stdio.h>
#include <tern/tern.h>

int main(void) {
    float q[2][2] = {{1, 0}, {1, 0}}, frequency = 1;
    tern_device *device = NULL;
    tern_stream *stream = NULL;
    tern_tensor x = {0}, frequencies = {0};
    tern_rope_args args = TERN_ROPE_ARGS_INIT;
    args.q = args.q_out = &x; /* [B, H, S, D], in place */
    args.frequencies = &frequencies;

    int failed = tern_device_open(NULL, &device) || tern_stream_create(device, &stream) ||
                 tern_tensor_create(device, TERN_F32, 4, (int64_t[]){1, 1, 2, 2}, &x) ||
                 tern_tensor_create(device, TERN_F32, 1, (int64_t[]){1}, &frequencies) ||
                 tern_upload(stream, x.buffer, 0, q, sizeof q) ||
                 tern_upload(stream, frequencies.buffer, 0, &frequency, sizeof frequency) ||
                 tern_rope(stream, &args) || tern_download(stream, q, x.buffer, 0, sizeof q) ||
                 tern_stream_wait(stream);
    if (failed)
        fprintf(stderr, "%s\n", tern_last_error());
    else
        printf("position 1: %.3f %.3f\n", q[1][0], q[1][1]); /* cos 1 and sin 1 */

    tern_buffer_destroy(x.buffer);
    tern_buffer_destroy(frequencies.buffer);
    tern_stream_destroy(stream);
    tern_device_close(device);
    return failed;
}
