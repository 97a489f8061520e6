/* Conveniences over Jansson, whose values serve as tern-bench's lists and maps. */
#ifndef BENCH_JSON_H
#define BENCH_JSON_H

#include <jansson.h>
#include <stdbool.h>

/* A string from a driver, a file or a user, made safe to show: valid UTF-8, with no control
 * characters. */
json_t *text_to_json(const char *text);

/* An object's member, or an array's: "" or 0 if it is missing or of another type. */
const char *text_at(const json_t *object, const char *key);
const char *text_in(const json_t *array, size_t index);
double number_at(const json_t *object, const char *key);

bool same_text(const json_t *a, const json_t *b, const char *key);

#endif
