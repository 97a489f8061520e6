/* A JSON object in a file, and its values by type. A value that is missing gives the fallback. So
 * does a wrong one, such as null, after a failure that names the file and the key. */
#ifndef MODELS_FILES_JSON_H
#define MODELS_FILES_JSON_H

#include "models/files/io.h"

#include <jansson.h>

typedef struct lm_json {
    lm_work *work;
    const char *path;
    json_t *object; /* NULL counts as empty */
} lm_json;

/* Release `object` with json_decref. */
lm_json lm_parse_json(lm_work *work, const char *path, const char *text);
lm_json lm_read_json(lm_work *work, const char *path);
void lm_write_json(const lm_json *json, const char *path);

/* NULL if it is missing or null. */
json_t *lm_json_value(const lm_json *json, const char *key);

bool lm_json_is_null(const lm_json *json, const char *key);

/* For a key whose null means what leaving it out does. Gives the key. */
const char *lm_json_nullable(const lm_json *json, const char *key);

/* "PATH: KEY is VALUE; ", and then the reason. */
void lm_json_refuse(const lm_json *json, const char *key, const char *reason);

bool lm_json_flag(const lm_json *json, const char *key, bool fallback);
const char *lm_json_text(const lm_json *json, const char *key, const char *fallback);
int64_t lm_json_integer(const lm_json *json, const char *key, int64_t fallback, int64_t least,
                        int64_t most);

/* Never a negative one, nor one too large for a float. */
double lm_json_number(const lm_json *json, const char *key, double fallback);

/* An inner object, which stays its parent's. Null counts as empty. */
lm_json lm_json_object(const lm_json *json, const char *key);

#endif
