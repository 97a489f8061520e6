/* The input is a token file. One that starts with a brace is a .npy's header, a line feed and the
 * data, and gets its magic and its length here. */
#include "models/files/tokens.h"
#include "tests/fuzz/harness.h"

#include <string.h>

enum { VOCABULARY = 1 << 24 };

/* Each run of digits is an id, on its own line. UTF-16's zeros, and marks, are passed over. */
static void expect_text(lm_sequences found, span text) {
    int64_t row = 0, column = 0, id = -1;
    for (size_t i = 0; i <= text.size; i++) {
        int c = i < text.size ? (unsigned char)text.bytes[i] : '\n';
        if (!c || (c >= 0xbb && i < 3)) continue;
        if (c >= '0' && c <= '9') {
            id = 10 * (id < 0 ? 0 : id) + (c - '0');
            EXPECT(id < VOCABULARY);
            continue;
        }
        EXPECT(strchr(id < 0 ? ", \t\r\n\v\f+-" : ", \t\r\n", c));
        if (id >= 0) {
            EXPECT(row < found.count && column < found.list[row].length);
            EXPECT(found.list[row].ids[column++] == id);
            id = -1;
        }
        if (column && strchr("\r\n", c)) {
            EXPECT(found.list[row++].length == column);
            column = 0;
        }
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
    if (*input.bytes == '{') {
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
