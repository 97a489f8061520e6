/* Your own kernels, written in Tern's dialect (docs/dialect.md). They are compiled, cached and
 * launched as Tern's are. */
#ifndef TERN_KERNEL_H
#define TERN_KERNEL_H

#include <tern/tensor.h>

/* Each side is a multiple of 16, up to 256. */
typedef struct tern_tile_shape {
    int32_t rows, columns;
} tern_tile_shape;

/* For a kernel that includes "tile.h". Its threads and shared memory follow from this and from the
 * device's target. Tiles lie in a slot, or in the room, in the order of their lists. */
typedef struct tern_kernel_tiles {
    size_t size;
    const tern_tile_shape *slot; /* the tiles that each slot of the ring holds */
    const tern_tile_shape *room; /* optional: tiles beside the ring */
    int32_t slot_count, room_count;
    tern_tile_shape team_room; /* optional: the sums for which each team gets a room, after those */
    tern_dtype dtype;          /* of tiles: f32, f16 or bf16 */
    int32_t teams;             /* 1 to 4. Default 1 */
    int32_t stages;            /* 2 to 16, or as many of those as fit. Default 4 */
    int32_t cuts_rows;         /* it moves tiles through tk_first_rows */
    int32_t reads_slots;       /* it calls tk_load_words */
    /* It passes TK_BULK to tk_store_sums, which is faster. Its outputs must then be 16-bit, with
     * dense rows that start and end at multiples of 16 bytes. */
    int32_t stores_in_bulk;
} tern_kernel_tiles;

#define TERN_KERNEL_TILES_INIT \
    { sizeof(tern_kernel_tiles), NULL, NULL, 0, 0, {0, 0}, TERN_BF16, 1, 4, 0, 0, 0 }

typedef struct tern_kernel_options {
    size_t size;
    const char *source;
    const char *entry;    /* the name after TK_KERNEL */
    const char *file;     /* what compiler messages call the source; NULL: the entry's name */
    int32_t threads;      /* in a group: TK_THREADS. Default 128 */
    int32_t shared_bytes; /* the size of TK_SHARED_POOL */
    const tern_kernel_tiles *tiles; /* optional. Leave the two above as they are */
} tern_kernel_options;

#define TERN_KERNEL_OPTIONS_INIT \
    { sizeof(tern_kernel_options), NULL, NULL, NULL, 128, 0, NULL }

/* One argument: a buffer, which the kernel gets as a pointer to its start, or `value_size` bytes
 * by value. With neither, the kernel gets a null pointer.
 *
 * Or a tensor. In a kernel without tiles it is a TK_TENSOR_PARAMETER, of any dtype and layout.
 *
 * A kernel with tiles takes tensors of rank 2 to 4. With the shape of the tiles that are
 * loaded from it, a tensor is a TK_INPUT_PARAMETER, and without it a TK_OUTPUT_PARAMETER. An input
 * whose rows aren't dense and aligned to 16 bytes is first copied into scratch. If the kernel loads
 * another shape, the stream's next wait gives TERN_ERROR_DEVICE_DATA. */
typedef struct tern_argument {
    tern_buffer *buffer;
    const void *value;
    size_t value_size;
    const tern_tensor *tensor;
    tern_tile_shape tile;
    uint64_t reserved[2]; /* must be zero */
} tern_argument;

/* Compiles the source, or finds it in the cache. A failure's message has the compiler's log. */
TERN_API tern_status tern_kernel_create(tern_device *device, const tern_kernel_options *options,
                                        tern_kernel **kernel);

/* Launches and graphs that use the kernel stay valid. */
TERN_API void tern_kernel_destroy(tern_kernel *kernel);

/* Runs `groups` groups, fewer than 2^31. The arguments must match the kernel's parameters in
 * number and size: at most 64, and 1024 bytes in all, where a tensor counts as 4 and 160. A
 * mismatch is refused, though some OpenCL drivers don't check the size of a struct. Values are
 * copied before this returns. */
TERN_API tern_status tern_kernel_launch(tern_stream *stream, tern_kernel *kernel, int64_t groups,
                                        const tern_argument *arguments, int count);

#endif
