#include "models/files/tokens.h"

#include <inttypes.h>
#include <math.h>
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

/* An integer, however spelled: pandas may write 7.0, and NumPy's savetxt 7.0e+00. But 7.000 is
 * seven thousand in some countries. NaN if it is none. */
static double whole_number(const char *word, size_t length) {
    char *end;
    double number = strtod(word, &end);
    bool is_decimal = end == word + length && strspn(word, "0123456789+-.eE") == length;
    bool is_ambiguous = length > 4 && word[length - 4] == '.';
    return is_decimal && !is_ambiguous && number == floor(number) ? number : NAN;
}

typedef struct parser {
    lm_work *work;
    const char *path, *text;
    int64_t vocabulary, line;
    bool has_lists; /* then brackets part the sequences, and lines don't */
    int64_t depth;
    bool has_closed_list; /* with the last bracket */
    lm_sequences sequences;
    int32_t *first, *next; /* ids, of the sequence that is being read */
} parser;

#define REFUSE_LINE(p, format, ...) \
    LM_REFUSE((p)->work, "%s, line %" PRId64 ": " format, (p)->path, (p)->line, __VA_ARGS__)

static void parse_id(parser *p) {
    const char *word = p->text;
    size_t length = strcspn(word, p->has_lists ? SEPARATORS LINE_ENDS "[]" : SEPARATORS LINE_ENDS);
    int shown = length < 40 ? (int)length : 40;
    double id = whole_number(word, length);
    p->text += length;
    if (isnan(id))
        REFUSE_LINE(p, "'%.*s' is no token id; expected integers between commas or blanks", shown,
                    word);
    else if (id < 0 || id >= (double)p->vocabulary)
        REFUSE_LINE(p, "id %.*s " OUT_OF_RANGE, shown, word, p->vocabulary - 1);
    else if (p->has_closed_list)
        REFUSE_LINE(p, "id %.*s is outside the innermost brackets", shown, word);
    else
        *p->next++ = (int32_t)id;
}

static void end_sequence(parser *p) {
    if (p->next > p->first)
        p->sequences.list[p->sequences.count++] = (lm_sequence){p->first, p->next - p->first};
    p->first = p->next;
}

/* A list holds ids or lists, never both. */
static void parse_bracket(parser *p) {
    char bracket = *p->text++;
    p->has_closed_list = bracket == ']';
    p->depth += p->has_closed_list ? -1 : 1;
    if (p->depth < 0 || (bracket == '[' && p->next > p->first))
        REFUSE_LINE(p, "'%c' is out of place; expected lists of ids", bracket);
    end_sequence(p);
}

static void parse_line_end(parser *p) {
    p->text += strncmp(p->text, "\r\n", 2) ? 1 : 2;
    p->line++;
    if (!p->has_lists) end_sequence(p);
}

static lm_sequences parse_text(lm_work *work, contents file, int64_t vocabulary) {
    if (strlen(file.bytes) != file.size) {
        LM_REFUSE(work, "%s is neither text nor .npy", file.path);
        return (lm_sequences){0};
    }
    int64_t most_sequences = 1, most_ids = (int64_t)file.size / 2 + 1;
    for (const char *c = file.bytes; *c; c++)
        most_sequences += *c == '\r' || *c == '\n' || *c == '[' || *c == ']';
    parser p = {
        .work = work, .path = file.path, .text = file.bytes, .vocabulary = vocabulary, .line = 1};
    p.has_lists = p.text[strspn(p.text, SEPARATORS LINE_ENDS)] == '[';
    p.sequences.list = lm_allocate(work, most_sequences, sizeof *p.sequences.list);
    p.first = p.next = lm_allocate(work, most_ids, sizeof *p.next);
    while (*(p.text += strspn(p.text, SEPARATORS)) && !work->status) {
        if (strchr(LINE_ENDS, *p.text))
            parse_line_end(&p);
        else if (p.has_lists && strchr("[]", *p.text))
            parse_bracket(&p);
        else
            parse_id(&p);
    }
    if (p.depth) LM_REFUSE(work, "%s is truncated: a ']' is missing", file.path);
    end_sequence(&p);
    return p.sequences;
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
