#include "models/files/tokens.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "models/files/io.h"
#include "models/files/npy.h"

#define SEPARATORS ", \t"
#define LINE_ENDS "\r\n"
#define OUT_OF_RANGE "is out of range; the model's ids are 0 to %" PRId64

/* A file's bytes, with a zero after them. */
typedef struct contents {
    const char *path;
    char *bytes;
    size_t size;
} contents;

static contents read_all(lm_work *work, const char *path) {
    bool is_standard = !strcmp(path, "-");
    contents all = {.path = is_standard ? "standard input" : path};
    lm_file file = {.stream = is_standard ? stdin : fopen(path, "rb"), .path = all.path};
    lm_file copy = {.stream = file.stream ? open_memstream(&all.bytes, &all.size) : NULL,
                    .path = "the tokens to memory"};
    if (!copy.stream) lm_fail_with_errno(work, "read", all.path);
    lm_copy_rest(work, &file, &copy);
    lm_close_file(work, &copy);
    if (!is_standard) lm_close_file(work, &file);
    return all;
}

static lm_sequences parse_array(lm_work *work, contents file, int64_t vocabulary) {
    lm_npy_integers array = lm_parse_npy(work, file.path, file.bytes, file.size);
    if (!array.rows || !array.columns) return (lm_sequences){0};
    lm_sequence *list = lm_allocate(work, array.rows, sizeof *list);
    int32_t *ids = lm_allocate(work, array.rows * array.columns, sizeof *ids);
    for (int64_t row = 0; row < array.rows; row++) {
        list[row] = (lm_sequence){ids, array.columns};
        for (int64_t column = 0; column < array.columns; column++) {
            int64_t id = lm_npy_element(&array, row, column);
            if (id < 0 || id >= vocabulary) {
                LM_REFUSE(work, "%s, at [%" PRId64 ", %" PRId64 "]: id %" PRId64 " " OUT_OF_RANGE,
                          file.path, row, column, id, vocabulary - 1);
                return (lm_sequences){0};
            }
            *ids++ = (int32_t)id;
        }
    }
    return (lm_sequences){list, array.rows};
}

/* Drops a byte-order mark. UTF-16, which PowerShell writes, is narrowed in place. */
static contents without_mark(contents file) {
    bool is_big_endian = !strncmp(file.bytes, "\xFE\xFF", 2);
    if (!strncmp(file.bytes, "\xEF\xBB\xBF", 3)) {
        file.bytes += 3;
        file.size -= 3;
    } else if ((is_big_endian || !strncmp(file.bytes, "\xFF\xFE", 2)) && file.size % 2 == 0) {
        file.size = file.size / 2 - 1;
        for (size_t i = 0; i < file.size; i++) {
            const char *unit = file.bytes + 2 * (i + 1);
            file.bytes[i] = unit[!is_big_endian] ? '?' : unit[is_big_endian];
        }
        file.bytes[file.size] = 0;
    }
    return file;
}

/* Reads the word at *text, and moves past it. */
static int32_t parse_id(lm_work *work, const char *path, int64_t line, const char **text,
                        int64_t vocabulary) {
    const char *word = *text;
    size_t length = strcspn(word, SEPARATORS LINE_ENDS);
    int shown = length < 40 ? (int)length : 40;
    char *end;
    int64_t id = strtoll(word, &end, 10);
    *text += length;
    if (end != *text)
        LM_REFUSE(work,
                  "%s, line %" PRId64
                  ": '%.*s' is no token id; expected integers between commas or blanks",
                  path, line, shown, word);
    else if (id < 0 || id >= vocabulary)
        LM_REFUSE(work, "%s, line %" PRId64 ": id %.*s " OUT_OF_RANGE, path, line, shown, word,
                  vocabulary - 1);
    return (int32_t)id;
}

static lm_sequences parse_text(lm_work *work, contents file, int64_t vocabulary) {
    if (strlen(file.bytes) != file.size) {
        LM_REFUSE(work, "%s is neither text nor .npy", file.path);
        return (lm_sequences){0};
    }
    int64_t most_lines = 1, most_ids = (int64_t)file.size / 2 + 1;
    for (const char *c = file.bytes; *c; c++) most_lines += *c == '\r' || *c == '\n';
    lm_sequences sequences = {lm_allocate(work, most_lines, sizeof *sequences.list), 0};
    int32_t *ids = lm_allocate(work, most_ids, sizeof *ids);
    const char *text = file.bytes;
    for (int64_t line = 1; *text && !work->status; line++) {
        int32_t *first = ids;
        while (*(text += strspn(text, SEPARATORS)) && !strchr(LINE_ENDS, *text) && !work->status)
            *ids++ = parse_id(work, file.path, line, &text, vocabulary);
        if (ids > first) sequences.list[sequences.count++] = (lm_sequence){first, ids - first};
        if (*text == '\r') text++;
        if (*text == '\n') text++;
    }
    return sequences;
}

lm_sequences lm_read_tokens(lm_work *work, const char *path, int64_t vocabulary) {
    lm_sequences sequences = {0};
    if (work->status) return sequences;
    contents file = read_all(work, path);
    if (file.bytes && !work->status)
        sequences = lm_is_npy(file.bytes, file.size)
                        ? parse_array(work, file, vocabulary)
                        : parse_text(work, without_mark(file), vocabulary);
    free(file.bytes);
    if (!sequences.count && !work->status) LM_REFUSE(work, "%s has no tokens", file.path);
    return work->status ? (lm_sequences){0} : sequences;
}
