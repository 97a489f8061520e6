/* Runs a fused op of your own on any backend. Usage: example-own-kernel examples/unit_rows.tk */
#include <stdio.h>
#include <tern/tern.h>

enum { ROWS = 2, WIDTH = 400 };

int main(int argc, char **argv) {
    static char source[1 << 16];
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    size_t length = file ? fread(source, 1, sizeof source, file) : 0;
    if (file) fclose(file);
    if (!length || length == sizeof source) {
        fputs("give the path of unit_rows.tk, a readable file of under 64 KiB\n", stderr);
        return 2;
    }
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.source = source;
    options.entry = "unit_rows";
    options.file = argv[1]; /* for the compiler's messages */

    static float x[ROWS][WIDTH], residual[ROWS][WIDTH], out[ROWS][WIDTH];
    for (int i = 0; i < WIDTH; i++) x[0][i] = 1, residual[0][i] = 2;
    x[1][0] = 3, residual[1][WIDTH - 1] = 4;

    tern_device *device = NULL;
    tern_stream *stream = NULL;
    tern_kernel *kernel = NULL;
    int64_t width = WIDTH;
    tern_argument arguments[4] = {[3] = {.value = &width, .value_size = sizeof width}};
    int failed = tern_device_open(NULL, &device) || tern_stream_create(device, &stream) ||
                 tern_kernel_create(device, &options, &kernel);
    for (int i = 0; i < 3; i++)
        failed = failed || tern_buffer_create(device, sizeof x, &arguments[i].buffer);
    failed = failed || tern_upload(stream, arguments[0].buffer, 0, x, sizeof x) ||
             tern_upload(stream, arguments[1].buffer, 0, residual, sizeof x) ||
             tern_kernel_launch(stream, kernel, ROWS, arguments, 4) ||
             tern_download(stream, out, arguments[2].buffer, 0, sizeof x) ||
             tern_stream_wait(stream);
    if (failed) fprintf(stderr, "%s\n", tern_last_error());
    for (int row = 0; !failed && row < ROWS; row++)
        printf("row %d: %.3f to %.3f\n", row, out[row][0], out[row][WIDTH - 1]);

    for (int i = 0; i < 3; i++) tern_buffer_destroy(arguments[i].buffer);
    tern_kernel_destroy(kernel);
    tern_stream_destroy(stream);
    tern_device_close(device);
    return failed;
}
