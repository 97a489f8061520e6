#include "common/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

bool read_contents(FILE *file, size_t most, contents *all) {
    *all = (contents){0};
    FILE *copy = open_memstream(&all->bytes, &all->size);
    if (!copy) return false;
    char block[1 << 16];
    int error = 0;
    for (size_t total = 0; !error && !feof(file);) {
        size_t size = fread(block, 1, sizeof block, file);
        if (ferror(file) || fwrite(block, 1, size, copy) != size) error = errno;
        if ((total += size) > most) error = EFBIG;
    }
    if (fclose(copy)) return false;
    errno = error;
    return !error;
}

/* The first that matches counts, and the last matches anything. */
static const struct mark {
    const char *bytes;
    size_t size;
    const char *encoding;
} marks[] = {{"\xFF\xFE\0\0", 4, "UTF-32LE"}, {"\0\0\xFE\xFF", 4, "UTF-32BE"},
             {"\xFF\xFE", 2, "UTF-16LE"},     {"\xFE\xFF", 2, "UTF-16BE"},
             {"\xEF\xBB\xBF", 3, "UTF-8"},    {"", 0, "UTF-8"}};

static size_t last_line(const char *text) {
    size_t line = 1;
    for (; *text; text++) line += *text == '\n';
    return line;
}

bool decode_text(contents *all, char problem[TEXT_PROBLEM_SIZE]) {
    const struct mark *mark = marks;
    while (all->size < mark->size || memcmp(all->bytes, mark->bytes, mark->size) != 0) mark++;
    size_t left = all->size - mark->size, room = left + left / 2; /* two bytes may become three */
    char *in = all->bytes + mark->size, *text = calloc(room + 1, 1), *out = text;
    iconv_t converter = text ? iconv_open("UTF-8", mark->encoding) : (iconv_t)-1;
    if (converter == (iconv_t)-1) {
        snprintf(problem, TEXT_PROBLEM_SIZE, "line 1: cannot decode %s: %s", mark->encoding,
                 strerror(errno));
        free(text);
        return false;
    }
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    if (left || text + strlen(text) != out) {
        snprintf(problem, TEXT_PROBLEM_SIZE,
                 "line %zu: not %s text; any encoding but UTF-8 needs a byte-order mark",
                 last_line(text), mark->encoding);
        free(text);
        return false;
    }
    free(all->bytes);
    *all = (contents){text, (size_t)(out - text)};
    return true;
}
