/* The input is a token file. One that starts with {' is a .npy's header, a line feed and the
 * data, and gets its magic and its length here. */
#include "models/files/tokens.h"
#include "tests/fuzz/harness.h"

#include <stdlib.h>
#include <string.h>

enum { VOCABULARY = 1 << 24 };

/* Each word is an id, and each line a sequence, or each list if there are any. */
static void expect_text(lm_sequences found, span text) {
    size_t length = 0; /* without a mark, or UTF-16's zeros */
    for (size_t i = 0; i < text.size; i++)
        if (text.bytes[i] && (i > 3 || (unsigned char)text.bytes[i] < 0xbb))
            text.bytes[length++] = text.bytes[i];
    text.bytes[length] = 0;
    if (strchr(text.bytes, '{')) return; /* records, which Jansson parses */
    const char *ends = strchr(text.bytes, '[') ? "]" : "\r\n";
    int64_t row = 0;
    for (char *rest = text.bytes; rest;) {
        int64_t column = 0;
        for (char *words = strsep(&rest, ends); words;) {
            char *word = strsep(&words, ",;\" \t\r\n["), *end;
            if (!*word) continue;
            EXPECT(row < found.count && column < found.list[row].length);
            EXPECT(found.list[row].ids[column++] == strtod(word, &end) && !*end);
        }
        if (column) EXPECT(found.list[row++].length == column);
    }
    EXPECT(row == found.count);
}

/* Whatever the dtype and the order, the ids' bytes are the data's. */
static void expect_array(lm_sequences found, span data) {
    int64_t sum = 0, count = found.count * found.list[0].length;
    for (size_t i = 0; i < data.size; i++) sum += (unsigned char)data.bytes[i];
    for (const lm_sequence *s = found.list; s < found.list + found.count; s++) {
        EXPECT(s->length == found.list[0].length);
        for (int64_t i = 0; i < s->length; i++)
            for (int32_t id = s->ids[i]; id; id >>= 8) sum -= id & 0xff;
    }
    EXPECT(!sum && (int64_t)data.size % count == 0);
}

/* Empty if the file is refused. */
static lm_sequences read_checked(lm_work *work, const span *parts, int count) {
    put_file("tokens", parts, count);
    lm_sequences found = lm_read_tokens(work, "tokens", VOCABULARY);
    EXPECT(work->status == (found.count ? TERN_OK : TERN_ERROR_INVALID_ARGUMENT));
    EXPECT(found.count || (!strncmp(work->message, "tokens", 6) && is_safe_to_show(work->message)));
    for (int64_t row = 0; row < found.count; row++) {
        EXPECT(found.list[row].length > 0);
        for (int64_t i = 0; i < found.list[row].length; i++)
            EXPECT(found.list[row].ids[i] >= 0 && found.list[row].ids[i] < VOCABULARY);
    }
    return found;
}

void try_input(span input) {
    lm_work work = {0};
    if (!strncmp(input.bytes, "{'", 2)) {
        span header = cut(&input, "\n");
        /* Version 1 has two bytes for the length, and the others four. */
        char start[12] = "\x93NUMPY", version = (char)(1 + header.size % 3);
        start[6] = version, start[8] = (char)header.size, start[9] = (char)(header.size >> 8);
        span parts[] = {{start, version == 1 ? 10 : 12}, header, input};
        lm_sequences found = read_checked(&work, parts, COUNT(parts));
        if (found.count && header.size < 1 << 16) expect_array(found, input);
    } else {
        lm_sequences found = read_checked(&work, &input, 1);
        if (found.count && *input.bytes != '\x93') expect_text(found, input);
    }
    lm_free(&work);
}
