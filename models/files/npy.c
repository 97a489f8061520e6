#include "models/files/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = sizeof MAGIC - 1, LENGTH_OFFSET = MAGIC_SIZE + 2 };

bool lm_is_npy(const char *bytes, size_t size) {
    return size >= MAGIC_SIZE && !memcmp(bytes, MAGIC, MAGIC_SIZE);
}

static uint64_t read_unsigned(const unsigned char *bytes, int size, bool is_big_endian) {
    uint64_t value = 0;
    for (int i = 0; i < size; i++) value = value << 8 | bytes[is_big_endian ? i : size - 1 - i];
    return value;
}

/* The text after `'key':` in the header, which is a Python dictionary. Empty if there is none. */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key), *colon = found ? strchr(found, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

/* Each of these gives the reason for refusing, or NULL. */

static const char *parse_dtype(const char *text, lm_npy_integers *array) {
    char order, kind, size, quote;
    if (sscanf(text, "%*1['\"]%c%c%c%c", &order, &kind, &size, &quote) != 4 ||
        !strchr("<>|", order) || !strchr("iu", kind) || !strchr("1248", size) || quote != *text)
        return "doesn't hold integers";
    array->is_big_endian = order == '>';
    array->is_signed = kind == 'i';
    array->element_size = size - '0';
    return NULL;
}

static const char *parse_shape(const char *text, lm_npy_integers *array) {
    if (*text++ != '(') return "has no shape in its header";
    int rank = 0;
    for (array->columns = 1; *text != ')'; rank++) {
        char *rest;
        array->rows = array->columns;
        array->columns = strtoll(text, &rest, 10);
        if (rest == text || array->columns < 0) return "has a malformed shape";
        text = rest + strspn(rest, ", ");
    }
    return rank == 1 || rank == 2 ? NULL : "must have rank 1 or 2";
}

static const char *parse(lm_work *work, const unsigned char *bytes, size_t size,
                         lm_npy_integers *array) {
    if (size < LENGTH_OFFSET + 4) return "is truncated";
    int version = bytes[MAGIC_SIZE], length_size = version == 1 ? 2 : 4;
    if (version < 1 || version > 3) return "has an unknown version of the .npy format";
    size_t start = LENGTH_OFFSET + length_size;
    size_t length = read_unsigned(bytes + LENGTH_OFFSET, length_size, false);
    if (length > size - start) return "is truncated";
    char *header = memcpy(lm_allocate(work, (int64_t)length + 1, 1), bytes + start, length);

    const char *order = value_of(header, "fortran_order");
    if (*order != 'T' && *order != 'F') return "has no fortran_order in its header";
    array->is_column_major = *order == 'T';
    const char *reason = parse_dtype(value_of(header, "descr"), array);
    if (!reason) reason = parse_shape(value_of(header, "shape"), array);
    if (reason) return reason;

    array->data = bytes + start + length;
    size_t present = size - start - length, needed;
    if (__builtin_mul_overflow(array->rows, array->columns, &needed) ||
        __builtin_mul_overflow(needed, array->element_size, &needed) || needed > present)
        return "is truncated";
    return needed < present ? "has more data than its shape says" : NULL;
}

lm_npy_integers lm_parse_npy(lm_work *work, const char *path, const char *bytes, size_t size) {
    lm_npy_integers array = {0};
    const char *reason = parse(work, (const unsigned char *)bytes, size, &array);
    if (!reason) return array;
    LM_REFUSE(work, "%s %s", path, reason);
    return (lm_npy_integers){0};
}

int64_t lm_npy_element(const lm_npy_integers *array, int64_t row, int64_t column) {
    int64_t index =
        array->is_column_major ? column * array->rows + row : row * array->columns + column;
    int size = array->element_size;
    uint64_t value = read_unsigned(array->data + index * size, size, array->is_big_endian);
    uint64_t sign = array->is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    return (int64_t)((value ^ sign) - sign);
}

lm_npy_writer *lm_begin_npy(lm_work *work, const char *path, int64_t rows, int64_t columns) {
    lm_npy_writer *writer = lm_allocate(work, 1, sizeof *writer);
    if (!draft_file(&writer->draft, path)) {
        lm_fail_with_errno(work, "write", path);
        return writer;
    }
    writer->file = (lm_file){.stream = writer->draft.stream, .path = path};

    /* Version 1, padded so that the data starts at byte 128. */
    enum { LENGTH = 128 - LENGTH_OFFSET - 2 };
    char header[LENGTH];
    snprintf(header, sizeof header,
             "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRId64 ", %" PRId64 ")}", rows,
             columns);
    fprintf(writer->file.stream, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, LENGTH, 0, LENGTH - 1, header);
    return writer;
}

void lm_write_npy(lm_work *work, const lm_npy_writer *writer, const float *values, int64_t count) {
    lm_write_bytes(work, &writer->file, values, count * (int64_t)sizeof *values);
}

void lm_end_npy(lm_work *work, lm_npy_writer *writer) {
    if (!work->status && !draft_commit(&writer->draft))
        lm_fail_with_errno(work, "write", writer->file.path);
    draft_close(&writer->draft);
}
