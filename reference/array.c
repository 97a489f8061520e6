#include "reference/array.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void ref_must(tern_status status) {
    if (!status) return;
    fprintf(stderr, "the reference cannot read a tensor: %s\n", tern_last_error());
    exit(EXIT_FAILURE);
}

void *ref_allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    if (memory) return memory;
    fprintf(stderr, "the reference is out of memory\n");
    exit(EXIT_FAILURE);
}

static const struct {
    int fraction_bits, least_exponent;
    double greatest;
} formats[] = {[TERN_F32] = {23, -126, 0x1.fffffep127},
               [TERN_F16] = {10, -14, 65504},
               [TERN_BF16] = {7, -126, 0x1.fep127},
               [TERN_E4M3] = {3, -6, 448},
               [TERN_E5M2] = {2, -14, 57344}};

bool ref_is_fp8(tern_dtype dtype) { return dtype == TERN_E4M3 || dtype == TERN_E5M2; }

bool ref_is_float(tern_dtype dtype) {
    return dtype == TERN_F32 || dtype == TERN_F16 || dtype == TERN_BF16 || ref_is_fp8(dtype);
}

double ref_step(tern_dtype dtype, double x) {
    if (!ref_is_float(dtype) || !isfinite(x)) return 0;
    int least = formats[dtype].least_exponent, exponent = x == 0 ? least : ilogb(x);
    return ldexp(1, (exponent < least ? least : exponent) - formats[dtype].fraction_bits);
}

double ref_round(tern_dtype dtype, double x) {
    if (!ref_is_float(dtype) || isnan(x)) return x;
    double step = ref_step(dtype, x), rounded = isinf(x) ? x : nearbyint(x / step) * step,
           greatest = formats[dtype].greatest;
    return fabs(rounded) <= greatest ? rounded
                                     : copysign(ref_is_fp8(dtype) ? greatest : INFINITY, x);
}

/* The bytes of an element, as each type. */
typedef union {
    float f32;
    uint32_t bits;
    uint16_t half;
    int32_t i32;
    int64_t i64;
    int8_t i8;
    uint8_t u8;
} element_bytes;

static double decode_e4m3(int bits) {
    int exponent = bits >> 3 & 15, fraction = bits & 7;
    if (exponent == 15 && fraction == 7) return NAN;
    return (bits >> 7 ? -1 : 1) *
           (exponent ? ldexp(8 + fraction, exponent - 10) : ldexp(fraction, -9));
}

double ref_decode(tern_dtype dtype, const void *element) {
    element_bytes e = {0};
    if (dtype == TERN_F16 || dtype == TERN_BF16) /* a fixed size is copied inline */
        memcpy(&e.half, element, sizeof e.half);
    else
        memcpy(&e, element, tern_dtype_size(dtype));
    if (dtype == TERN_E5M2) e.half = (uint16_t)(e.u8 << 8);
    int exponent = e.half >> 10 & 31, fraction = e.half & 1023;
    switch (dtype) {
    case TERN_F32: return e.f32;
    case TERN_BF16: return (element_bytes){.bits = (uint32_t)e.half << 16}.f32;
    case TERN_E4M3: return decode_e4m3(e.u8);
    case TERN_E5M2:
    case TERN_F16:
        if (exponent == 31 && fraction) return NAN;
        return (e.half >> 15 ? -1 : 1) * (exponent == 31 ? INFINITY
                                          : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                                         : ldexp(fraction, -24));
    case TERN_I32: return e.i32;
    case TERN_I64: return (double)e.i64;
    case TERN_I8: return e.i8;
    case TERN_U8: return e.u8;
    default: return e.u8 != 0;
    }
}

static uint16_t f16_bits(double x) {
    double size = fabs(x);
    int bits = isnan(x)         ? 0x7e00
               : isinf(x)       ? 0x7c00
               : size < 0x1p-14 ? (int)ldexp(size, 24)
                                : ((ilogb(size) + 14) << 10) + (int)ldexp(size, 10 - ilogb(size));
    return (uint16_t)(bits | (signbit(x) ? 0x8000 : 0));
}

void ref_encode(tern_dtype dtype, double x, void *element) {
    x = ref_round(dtype, x);
    element_bytes e = {.f32 = (float)x};
    if (dtype == TERN_BF16) e.half = (uint16_t)(e.bits >> 16);
    if (dtype == TERN_F16) e.half = f16_bits(x);
    if (dtype == TERN_E5M2) e.u8 = (uint8_t)(f16_bits(x) >> 8);
    if (dtype == TERN_E4M3)
        e.u8 = isnan(x) ? 0x7f : (uint8_t)(f16_bits(fabs(x) / 256) >> 7 | (signbit(x) ? 0x80 : 0));
    if (dtype == TERN_I32) e.i32 = (int32_t)x;
    if (dtype == TERN_I64) e.i64 = (int64_t)x;
    if (dtype == TERN_I8 || dtype == TERN_U8) e.u8 = (uint8_t)(int64_t)x;
    if (dtype == TERN_BOOL) e.u8 = x != 0;
    memcpy(element, &e, tern_dtype_size(dtype));
}

int64_t ref_locate(const tern_tensor *tensor, int64_t i) {
    int64_t elements = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        elements += i % tensor->shape[axis] * tensor->strides[axis];
        i /= tensor->shape[axis];
    }
    return (int64_t)tensor->offset + elements * (int64_t)tern_dtype_size(tensor->dtype);
}

/* ref_locate divides, so it is asked only for the start of each row. */
static void locate_all(const tern_tensor *tensor, int64_t count, int64_t *places) {
    int last = tensor->rank - 1;
    int64_t width = last < 0 ? 1 : tensor->shape[last],
            step = last < 0 ? 0 : tensor->strides[last] * (int64_t)tern_dtype_size(tensor->dtype);
    for (int64_t first = 0; first < count; first += width) {
        int64_t start = ref_locate(tensor, first);
        for (int64_t i = 0; i < width; i++) places[first + i] = start + i * step;
    }
}

/* A stretch of the buffer that is copied whole: elements `first` to `first + count`. */
typedef struct {
    int64_t first, count, low, high;
} stretch;

/* Takes elements for as long as they lie near each other, so that a window of a huge tensor
 * costs a few small copies. */
static stretch find_stretch(const int64_t *places, int64_t first, int64_t count, int64_t size) {
    stretch s = {first, 0, places[first], places[first] + size};
    for (; first + s.count < count; s.count++) {
        int64_t place = places[first + s.count];
        int64_t low = place < s.low ? place : s.low,
                high = place + size > s.high ? place + size : s.high;
        if (high - low > (1 << 17) + 16 * size * s.count) break;
        s.low = low, s.high = high;
    }
    return s;
}

ref_array ref_download(tern_stream *stream, const tern_tensor *tensor) {
    if (!tensor) return (ref_array){0};
    ref_array array = {.count = 1, .rank = tensor->rank};
    for (int axis = 0; axis < tensor->rank; axis++)
        array.count *= array.shape[axis] = tensor->shape[axis];
    array.values = ref_allocate(array.count, sizeof(double));
    int64_t *places = ref_allocate(array.count, sizeof *places),
            size = (int64_t)tern_dtype_size(tensor->dtype);
    locate_all(tensor, array.count, places);

    /* An event, because a wait on the stream would swallow its report of bad data. */
    tern_event *copied;
    ref_must(tern_event_create(tern_stream_device(stream), &copied));
    for (int64_t first = 0; first < array.count;) {
        stretch s = find_stretch(places, first, array.count, size);
        char *bytes = ref_allocate(s.high - s.low, 1);
        ref_must(
            tern_download(stream, bytes, tensor->buffer, (size_t)s.low, (size_t)(s.high - s.low)));
        ref_must(tern_event_record(stream, copied));
        ref_must(tern_event_wait(copied));
        for (; first < s.first + s.count; first++)
            array.values[first] = ref_decode(tensor->dtype, bytes + (places[first] - s.low));
        free(bytes);
    }
    tern_event_destroy(copied);
    free(places);
    return array;
}
