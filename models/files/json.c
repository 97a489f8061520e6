#include "models/files/json.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

lm_json lm_parse_json(lm_work *work, const char *path, const char *text) {
    json_error_t error;
    lm_json json = {work, path, json_loads(text, 0, &error)};
    if (!json.object)
        LM_REFUSE(work, "%s:%d: not valid JSON: %s", path, error.line, error.text);
    else if (!json_is_object(json.object))
        LM_REFUSE(work, "%s: expected a JSON object", path);
    return json;
}

lm_json lm_read_json(lm_work *work, const char *path) {
    return lm_parse_json(work, path, lm_read_text(work, path).bytes);
}

void lm_write_json(const lm_json *json, const char *path) {
    lm_file file = lm_create_file(json->work, path);
    if (file.stream && json_dumpf(json->object, file.stream, JSON_INDENT(2)))
        lm_fail_with_errno(json->work, "write", path);
    lm_write_bytes(json->work, &file, "\n", 1);
    lm_close_file(json->work, &file);
}

json_t *lm_json_value(const lm_json *json, const char *key) {
    json_t *value = json_object_get(json->object, key);
    return json_is_null(value) ? NULL : value;
}

bool lm_json_is_null(const lm_json *json, const char *key) {
    const json_t *value = json_object_get(json->object, key);
    return json_is_null(value);
}

const char *lm_json_nullable(const lm_json *json, const char *key) {
    if (lm_json_is_null(json, key)) json_object_del(json->object, key);
    return key;
}

void lm_json_refuse(const lm_json *json, const char *key, const char *reason) {
    enum { MOST_SHOWN = 120 };
    char *value = json_dumps(json_object_get(json->object, key),
                             JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    LM_REFUSE(json->work, "%s: %s is %.*s%s; %s", json->path, key, MOST_SHOWN,
              value ? value : "missing", value && strlen(value) > MOST_SHOWN ? "..." : "", reason);
    free(value);
}

bool lm_json_flag(const lm_json *json, const char *key, bool fallback) {
    const json_t *value = json_object_get(json->object, key);
    if (json_is_boolean(value)) return json_is_true(value);
    if (value) lm_json_refuse(json, key, "expected true or false");
    return fallback;
}

const char *lm_json_text(const lm_json *json, const char *key, const char *fallback) {
    const json_t *value = json_object_get(json->object, key);
    if (json_is_string(value)) return json_string_value(value);
    if (value) lm_json_refuse(json, key, "expected a string");
    return fallback;
}

int64_t lm_json_integer(const lm_json *json, const char *key, int64_t fallback, int64_t least,
                        int64_t most) {
    const json_t *value = json_object_get(json->object, key);
    if (!value) return fallback;
    double number = json_number_value(value); /* some configs spell 8192 as 8192.0 */
    if (json_is_number(value) && number >= (double)least && number <= (double)most &&
        number == (double)(int64_t)number)
        return (int64_t)number;
    lm_json_refuse(
        json, key,
        lm_format(json->work, "expected an integer from %" PRId64 " to %" PRId64, least, most));
    return fallback;
}

double lm_json_number(const lm_json *json, const char *key, double fallback) {
    const json_t *value = json_object_get(json->object, key);
    double number = json_number_value(value);
    if (json_is_number(value) && number >= 0 && number <= FLT_MAX) return number;
    if (value) lm_json_refuse(json, key, "expected a number from 0 to 3.4e38");
    return fallback;
}

lm_json lm_json_object(const lm_json *json, const char *key) {
    json_t *value = lm_json_value(json, key);
    if (value && !json_is_object(value)) lm_json_refuse(json, key, "expected an object");
    return (lm_json){json->work, json->path, json_is_object(value) ? value : NULL};
}
