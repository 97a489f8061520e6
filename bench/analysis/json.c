#include "bench/analysis/json.h"

#include <stdlib.h>
#include <string.h>

json_t *text_to_json(const char *text) {
    char *copy = strdup(text);
    if (!copy) return NULL;
    for (unsigned char *c = (unsigned char *)copy; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) c[0] = c[1] = '?';  /* U+0080 to U+009F */
        if (c[0] == 0xef && c[1] == 0xbf && c[2] >= 0xbe) memset(c, '?', 3); /* not XML */
        if (*c < ' ' || *c == 0x7f) *c = ' ';
    }
    json_t *string = json_string(copy);
    for (char *c = copy; !string && *c; c++)
        if (*c & 0x80) *c = '?';
    if (!string) string = json_string(copy);
    free(copy);
    return string;
}

static const char *text_of(const json_t *value) {
    return json_is_string(value) ? json_string_value(value) : "";
}

const char *text_at(const json_t *object, const char *key) {
    return text_of(json_object_get(object, key));
}

const char *text_in(const json_t *array, size_t index) {
    return text_of(json_array_get(array, index));
}

double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

bool same_text(const json_t *a, const json_t *b, const char *key) {
    return !strcmp(text_at(a, key), text_at(b, key));
}
