/* Wild arguments for the calls that aren't ops. */
#include "api/core/tensor.h"
#include "tests/arguments/tests.h"
#include "tests/arguments/wild.h"
#include "tests/support/memory.h"

enum { TRIES_PER_SEED = 200 };

/* Fails unless `attempt` is both taken and refused now and then. */
static void try_seeds(tern_status (*attempt_one)(test_context *)) {
    int taken = 0, refused = 0;
    for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        test_context t = test_begin(stage.stream);
        test_seed(&t, seed);
        for (int i = 0; i < TRIES_PER_SEED; i++) {
            int64_t requests = stage.requests;
            tern_status status = attempt_one(&t);
            taken += !status, refused += status == TERN_ERROR_INVALID_ARGUMENT;
            if (status == TERN_ERROR_INVALID_ARGUMENT
                    ? stage.requests != requests
                    : status && status != TERN_ERROR_OUT_OF_MEMORY)
                FAIL("seed %" PRIu64 " gave %s, or work: %s", seed, tern_status_name(status),
                     tern_last_error());
        }
        test_end(&t);
    }
    if (taken * 20 < refused || refused * 20 < taken)
        FAIL("%d were taken, and %d refused", taken, refused);
}

/* From `low` to `high`, but now and then anything. */
static int64_t mostly(test_context *t, int64_t low, int64_t high) {
    return chance(t, 93) ? pick(t, low, high) : wild_whole(t);
}

static tern_tensor any_tensor(test_context *t) {
    int64_t shape[TERN_MAX_RANK];
    for (int axis = 0; axis < TERN_MAX_RANK; axis++)
        shape[axis] = chance(t, 90) ? ONE_OF(t, 1, 2, 4, 64) : wild_size(t);
    tern_tensor x = roomy(TERN_BF16, (int)pick(t, 0, chance(t, 80) ? 4 : TERN_MAX_RANK), shape);
    while (chance(t, 30)) make_wild(t, &x);
    return x;
}

static tern_status make_view(test_context *t, tern_tensor *view) {
    const tern_tensor x = any_tensor(t);
    int axis = (int)mostly(t, -2, 2), rank = (int)mostly(t, 0, 4);
    int64_t shape[TERN_MAX_RANK], index = mostly(t, 0, 2);
    for (int i = 0; i < TERN_MAX_RANK; i++)
        shape[i] = chance(t, 60) ? x.shape[i] : chance(t, 50) ? -1 : mostly(t, 0, 4);
    switch (pick(t, 0, 5)) {
    case 0: return tern_tensor_dense(x.buffer, x.offset, x.dtype, rank, shape, view);
    case 1: return tern_tensor_slice(&x, axis, index, mostly(t, 1, 4), view);
    case 2: return tern_tensor_select(&x, axis, index, view);
    case 3: return tern_tensor_transpose(&x, axis, (int)mostly(t, -2, 2), view);
    case 4: return tern_tensor_reshape(&x, rank, shape, view);
    default: return tern_tensor_broadcast(&x, rank, shape, view);
    }
}

static tern_status try_view(test_context *t) {
    tern_tensor view = {0};
    tern_status status = make_view(t, &view);
    if (status && memcmp(&view, &(tern_tensor){0}, sizeof view) != 0)
        FAIL("\"%s\" came with a view", tern_last_error());
    if (!status) OK(tern_check_tensor("the view", &view));
    return status;
}

TEST(wild_views_are_sound_or_refused) { try_seeds(try_view); }

static size_t near_an_end(test_context *t) {
    return (size_t)mostly(t, 0, 8) + (chance(t, 30) ? (size_t)VAST_BYTES - 4 : 0);
}

static tern_status try_copy(test_context *t) {
    __extension__ typedef unsigned __int128 wide;
    size_t to = near_an_end(t), from = near_an_end(t), size = near_an_end(t);
    bool is_within_one = chance(t, 50);
    bool fits = (wide)to + size <= VAST_BYTES && (wide)from + size <= VAST_BYTES &&
                !(is_within_one && (to > from ? to - from : from - to) < size);
    tern_status status =
        tern_buffer_copy(stage.stream, stage.vast[0], to, stage.vast[!is_within_one], from, size);
    if (!status != (fits || !size))
        FAIL("%zu bytes from %zu to %zu gave %s", size, from, to, tern_status_name(status));
    return status;
}

TEST(wild_copies_stay_in_their_buffers) { try_seeds(try_copy); }

static tern_tile_shape any_tile(test_context *t) {
    int32_t sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = (int32_t)(chance(t, 95) ? ONE_OF(t, 16, 64, 64, 256) : wild_whole(t));
    return (tern_tile_shape){sides[0], sides[1]};
}

static tern_status create_kernel(test_context *t, tern_kernel **kernel) {
    tern_tile_shape shapes[2] = {any_tile(t), any_tile(t)};
    tern_kernel_tiles tiles = TERN_KERNEL_TILES_INIT;
    tiles.slot = tiles.room = shapes;
    tiles.slot_count = (int32_t)pick(t, -1, 2),
    tiles.room_count = (int32_t)ONE_OF(t, -1, 0, 0, 0, 1, INT32_MAX);
    tiles.teams = (int32_t)mostly(t, 1, 4), tiles.stages = (int32_t)mostly(t, 2, 16);
    tiles.dtype = (tern_dtype)mostly(t, TERN_F32, TERN_BF16);
    if (chance(t, 30)) tiles.team_room = any_tile(t);
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.source = "TK_KERNEL(nothing)() {}", options.entry = "nothing";
    if (chance(t, 70)) options.tiles = &tiles;
    if (!options.tiles || chance(t, 5))
        options.threads = (int32_t)mostly(t, 1, 256),
        options.shared_bytes = (int32_t)mostly(t, 0, 64);
    return tern_kernel_create(stage.device, &options, kernel);
}

static tern_status try_creating(test_context *t) {
    tern_kernel *kernel = NULL;
    tern_status status = create_kernel(t, &kernel);
    if (!status != !!kernel)
        FAIL("%s came with the kernel %p", tern_status_name(status), (void *)kernel);
    tern_kernel_destroy(kernel);
    return status;
}

static tern_kernel *launched;

static tern_status try_launching(test_context *t) {
    static const char value[1024];
    tern_tensor tensor = any_tensor(t);
    tern_argument arguments[] = {{.buffer = chance(t, 95) ? stage.vast[0] : stage.foreign},
                                 {.value = value, .value_size = (size_t)mostly(t, 1, 900)},
                                 {.tensor = &tensor}};
    if (chance(t, 50)) arguments[2].tile = any_tile(t);
    return tern_kernel_launch(stage.stream, launched, mostly(t, 0, 100), arguments,
                              (int)ONE_OF(t, -1, 2, 3, 3, 3, 3, 65));
}

TEST(wild_kernels_are_taken_or_refused) {
    try_seeds(try_creating);

    tern_kernel_tiles tiles = TERN_KERNEL_TILES_INIT;
    tiles.slot = &(tern_tile_shape){64, 64}, tiles.slot_count = 1;
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.source = "TK_KERNEL(nothing)() {}", options.entry = "nothing", options.tiles = &tiles;
    OK(tern_kernel_create(stage.device, &options, &launched));
    try_seeds(try_launching);
    REFUSES(tern_kernel_launch(stage.stream, launched, 1, &(tern_argument){.reserved = {0, 1}}, 1),
            "reserved");
    tern_kernel_destroy(launched);
}

#define REFUSES_WRONG_SIZES(whole, call)                                            \
    do {                                                                            \
        const size_t sizes[] = {0, sizeof(whole) - 4, sizeof(whole) + 8, SIZE_MAX}; \
        for (int i = 0; i < COUNT(sizes); i++) {                                    \
            (whole).size = sizes[i];                                                \
            REFUSES(call, "has size");                                              \
        }                                                                           \
        (whole).size = sizeof(whole);                                               \
    } while (0)

TEST(other_structs_check_their_sizes) {
    tern_device_options device_options = TERN_DEVICE_OPTIONS_INIT;
    tern_device_info info = TERN_DEVICE_INFO_INIT;
    tern_kernel_tiles tiles = TERN_KERNEL_TILES_INIT;
    tern_kernel_options options = TERN_KERNEL_OPTIONS_INIT;
    options.source = "", options.entry = "nothing", options.tiles = &tiles;
    tern_device *device;
    tern_kernel *kernel;
    int count;
    REFUSES_WRONG_SIZES(device_options, tern_device_open(&device_options, &device));
    REFUSES_WRONG_SIZES(device_options,
                        tern_backend_count_devices("cuda", &device_options, &count));
    REFUSES_WRONG_SIZES(info, tern_device_describe(stage.device, &info));
    REFUSES_WRONG_SIZES(options, tern_kernel_create(stage.device, &options, &kernel));
    REFUSES_WRONG_SIZES(tiles, tern_kernel_create(stage.device, &options, &kernel));

    /* An older caller's struct is filled only as far as it goes. */
    for (size_t size = sizeof size; size < sizeof info; size += sizeof size) {
        memset(&info, 0x5a, sizeof info), info.size = size;
        OK(tern_device_describe(stage.device, &info));
        if (info.size != size) FAIL("a size of %zu became %zu", size, info.size);
        for (size_t at = size; at < sizeof info; at++)
            if (((char *)&info)[at] != 0x5a) FAIL("byte %zu of %zu was written", at, size);
    }
}
