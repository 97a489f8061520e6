#include "common/python_json.h"

#include <stdbool.h>
#include <string.h>

static void respell(char *text, const char *word, const char *spelling) {
    size_t length = strlen(word);
    if (*text == *word && !strncmp(text, word, length)) memcpy(text, spelling, length);
}

void respell_non_finite(char *text) {
    for (bool in_string = false; *text; text++) {
        if (in_string && *text == '\\' && text[1]) {
            text++;
        } else if (*text == '"') {
            in_string = !in_string;
        } else if (!in_string) {
            respell(text, "Infinity", "1e308   ");
            respell(text, "NaN", "{} ");
        }
    }
}
