/* Runs a matrix kernel of your own on any backend. Usage: example-own-tiles
 * examples/squared_relu.tk
 */
#include <stdio.h>
#include <stdlib.h>
#include <tern/tern.h>

enum { ROWS = 100, INPUTS = 72, OUTPUTS = 136, SIDE = 64, DEPTH = 32 };

static void check(tern_status status) {
    if (!status) return;
    fprintf(stderr, "%s\n", tern_last_error());
    exit(EXIT_FAILURE);
}

static tern_tensor matrix(tern_stream *stream, int64_t rows, int64_t columns, double value) {
    tern_tensor made;
    check(tern_tensor_create(tern_stream_device(stream), TERN_BF16, 2, (int64_t[]){rows, columns},
                             &made));
    tern_fill_args fill = TERN_FILL_ARGS_INIT;
    fill.out = &made, fill.value = value;
    check(tern_fill(stream, &fill));
    return made;
}

int main(int argc, char **argv) {
    static char source[1 << 16];
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    size_t length = file ? fread(source, 1, sizeof source, file) : 0;
    if (file) fclose(file);
    if (!length || length == sizeof source) {
        fputs("give the path of squared_relu.tk, a readable file of under 64 KiB\n", stderr);
        return 2;
    }
    const tern_tile_shape tile = {SIDE, DEPTH};
    tern_kernel_tiles tiles = TERN_KERNEL_TILES_INIT;
    tiles.slot = (tern_tile_shape[]){tile, tile}, tiles.slot_count = 2;
    tiles.stores_in_bulk = 1;
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.source = source, options.file = argv[1], options.entry = "squared_relu",
    options.tiles = &tiles;

    tern_device *device;
    tern_stream *stream;
    tern_kernel *kernel;
    check(tern_device_open(NULL, &device));
    check(tern_stream_create(device, &stream));
    check(tern_kernel_create(device, &options, &kernel));

    tern_tensor x = matrix(stream, ROWS, INPUTS, 0.5), w = matrix(stream, OUTPUTS, INPUTS, 0.25);
    tern_tensor out = matrix(stream, ROWS, OUTPUTS, 0);
    tern_argument arguments[] = {
        {.tensor = &x, .tile = tile}, {.tensor = &w, .tile = tile}, {.tensor = &out}};
    int groups = (ROWS + SIDE - 1) / SIDE * ((OUTPUTS + SIDE - 1) / SIDE);
    check(tern_kernel_launch(stream, kernel, groups, arguments, 3));

    static uint16_t results[ROWS][OUTPUTS];
    check(tern_download(stream, results, out.buffer, 0, sizeof results));
    check(tern_stream_wait(stream));
    union {
        uint32_t bits;
        float value;
    } last = {(uint32_t)results[ROWS - 1][OUTPUTS - 1] << 16}; /* a bf16 is half of a float */
    printf("the last element: %g\n", last.value);

    for (int i = 0; i < 3; i++) tern_buffer_destroy(arguments[i].tensor->buffer);
    tern_kernel_destroy(kernel);
    tern_stream_destroy(stream);
    tern_device_close(device);
    return EXIT_SUCCESS;
}
