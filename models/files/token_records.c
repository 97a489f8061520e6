/* Token ids as a tokenizer or a data set writes them: {"input_ids": [5, 6, 7]}. */
#include "models/files/token_forms.h"

#include "common/python_json.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

typedef struct reader {
    lm_token_file *file;
    int64_t number; /* of the record */
} reader;

#define REFUSE_RECORD(r, format, ...)                                                           \
    LM_REFUSE((r)->file->work, "%s, record %" PRId64 ": " format, (r)->file->path, (r)->number, \
              __VA_ARGS__)

static double number_in(const json_t *list, size_t i) {
    const json_t *item = json_array_get(list, i);
    return json_is_number(item) ? json_number_value(item) : NAN;
}

/* `mask` and `labels` may be NULL. Padding is left out. */
static void read_sequence(const reader *r, const json_t *ids, const json_t *mask,
                          const json_t *labels) {
    size_t start = 0, stop = json_array_size(ids);
    if (!json_is_array(ids)) REFUSE_RECORD(r, "%s", "expected a list of ids under \"input_ids\"");
    if (mask && json_array_size(mask) != stop)
        REFUSE_RECORD(r, "%s", "attention_mask and input_ids differ in length");
    while (start < stop && number_in(mask, start) == 0) start++;
    while (start < stop && number_in(mask, stop - 1) == 0) stop--;
    for (size_t i = start; i < stop && !r->file->work->status; i++) {
        double id = number_in(ids, i);
        if (id != floor(id))
            REFUSE_RECORD(r, "item %zu of input_ids is no integer", i + 1);
        else if (id < 0 || id >= (double)r->file->vocabulary)
            REFUSE_RECORD(r, "id %.15g " LM_OUT_OF_RANGE, id, r->file->vocabulary - 1);
        else if (mask && number_in(mask, i) != 1)
            REFUSE_RECORD(r, "%s", "attention_mask must be ones, with zeros only at its ends");
        else if (labels && i > start && number_in(labels, i) != id) /* nothing predicts the first */
            REFUSE_RECORD(r, "%s", "labels that differ from input_ids are not implemented");
        else
            *r->file->next++ = (int32_t)id;
    }
    lm_end_sequence(r->file);
}

static json_t *member(const json_t *record, const char *key) {
    json_t *value = json_object_get(record, key);
    return json_is_null(value) ? NULL : value;
}

/* Of a member that a batch has one of for each sequence. One that is lacking is then refused. */
static const json_t *row_of(const json_t *batch, size_t row) {
    return !batch ? NULL : json_array_get(batch, row) ? json_array_get(batch, row) : json_null();
}

static void read_record(reader *r, const json_t *record) {
    r->number++;
    const json_t *ids = member(record, "input_ids"), *mask = member(record, "attention_mask");
    const json_t *labels = member(record, "labels");
    if (!json_is_array(json_array_get(ids, 0))) {
        read_sequence(r, ids, mask, labels);
        return;
    }
    for (size_t row = 0; row < json_array_size(ids); row++)
        read_sequence(r, json_array_get(ids, row), row_of(mask, row), row_of(labels, row));
}

static void refuse_syntax(const lm_token_file *file, const char *text, const char *at,
                          const json_error_t *error) {
    int64_t line = error->line;
    for (; text < at; text++) line += *text == '\n';
    LM_REFUSE(file->work, "%s, line %" PRId64 ": not valid JSON: %s", file->path, line,
              error->text);
}

void lm_parse_token_records(lm_token_file *file, contents text) {
    reader r = {.file = file};
    respell_non_finite(text.bytes); /* other members may be NaN */
    const char *at = text.bytes, *end = at + text.size;
    while (*(at += strspn(at, BLANKS)) && !file->work->status) {
        json_error_t error;
        size_t size = end - at < INT32_MAX ? (size_t)(end - at) : INT32_MAX; /* Jansson's most */
        json_t *value = json_loadb(
            at, size, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
        if (!value) refuse_syntax(file, text.bytes, at, &error);
        if (json_is_object(value)) read_record(&r, value);
        for (size_t i = 0; i < json_array_size(value); i++)
            read_record(&r, json_array_get(value, i));
        json_decref(value);
        at += error.position;
    }
}
