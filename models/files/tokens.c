/* Tells a token file's form, and reads the binary ones. */
#include "models/files/tokens.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "models/files/npy.h"
#include "models/files/token_forms.h"

static void make_room(lm_token_file *file, int64_t ids) {
    file->first = file->next = lm_allocate(file->work, ids, sizeof *file->next);
}

static void parse_array(lm_token_file *file, lm_npy_integers array) {
    make_room(file, array.rows * array.columns);
    for (int64_t row = 0; array.columns && row < array.rows; row++) {
        for (int64_t column = 0; column < array.columns; column++) {
            int64_t id = lm_npy_element(&array, row, column);
            if (id < 0 || id >= file->vocabulary) {
                LM_REFUSE(file->work,
                          "%s, at [%" PRId64 ", %" PRId64 "]: id %" PRId64 " " LM_OUT_OF_RANGE,
                          file->path, row, column, id, file->vocabulary - 1);
                return;
            }
            *file->next++ = (int32_t)id;
        }
        lm_end_sequence(file);
    }
}

/* Whether every other element could be the high half of a 32-bit id. */
static bool may_be_wider(const lm_npy_integers *array, int64_t vocabulary) {
    if (array->columns < 4 || array->columns % 2) return false;
    for (int64_t i = 1; i < array->columns; i += 2)
        if (lm_npy_element(array, 0, i) << 16 >= vocabulary) return false;
    return true;
}

/* nanoGPT's: one sequence of 16-bit ids, with no header. */
static void parse_bin(lm_token_file *file, contents all) {
    lm_npy_integers array = {(const unsigned char *)all.bytes, .rows = 1,
                             .columns = (int64_t)all.size / 2, .element_size = 2};
    if (all.size % 2)
        LM_REFUSE(file->work, "%s has an odd number of bytes; expected ids of 16 bits", file->path);
    else if (may_be_wider(&array, file->vocabulary))
        LM_REFUSE(file->work, "%s seems to have ids of more than 16 bits; save them as .npy",
                  file->path);
    else
        parse_array(file, array);
}

/* Any bytes pass for a .bin, so these are known by their starts. NULL if it is none of them. */
static const char *foreign_form(contents all) {
    static const char *const forms[][2] = {{"PK\3\4", "a zip archive, as .npz, .pt and .xlsx are"},
                                           {"\x1f\x8b\x08", "compressed with gzip"},
                                           {"PAR1", "a Parquet file"},
                                           {"\x80\x04\x95", "a pickle"},
                                           {"\x80\x05\x95", "a pickle"},
                                           {"\x88\xd8\x34\x01", "in llm.c's format"},
                                           {"\xa1\xd9\x34\x01", "in llm.c's format"}};
    for (int i = 0; i < LM_COUNT(forms); i++)
        if (!strncmp(all.bytes, forms[i][0], strlen(forms[i][0]))) return forms[i][1];
    return NULL;
}

static void parse_text(lm_token_file *file, contents *all) {
    char problem[TEXT_PROBLEM_SIZE];
    if (!decode_text(all, problem)) {
        LM_REFUSE(file->work, "%s, %s; binary ids must be .npy, or be named .bin", file->path,
                  problem);
        return;
    }
    make_room(file, (int64_t)all->size / 2 + 1);
    if (all->bytes[strspn(all->bytes, BLANKS "[")] == '{')
        lm_parse_token_records(file, *all);
    else
        lm_parse_token_text(file, all->bytes);
}

static void parse(lm_token_file *file, contents *all) {
    const char *foreign = foreign_form(*all);
    bool has_only_digits = strspn(all->bytes, BLANKS "0123456789,;.eE+-[]") == all->size;
    if (foreign)
        LM_REFUSE(file->work, "%s is %s; save the ids as text or .npy", file->path, foreign);
    else if (lm_is_npy(all->bytes, all->size))
        parse_array(file, lm_parse_npy(file->work, file->path, all->bytes, all->size));
    else if (!fnmatch("*.bin", file->path, FNM_CASEFOLD) && !has_only_digits)
        parse_bin(file, *all);
    else
        parse_text(file, all);
}

lm_sequences lm_read_tokens(lm_work *work, const char *path, int64_t vocabulary) {
    if (work->status) return (lm_sequences){0};
    bool is_standard = !strcmp(path, "-");
    lm_token_file file = {work, is_standard ? "standard input" : path, .vocabulary = vocabulary};
    FILE *stream = is_standard ? stdin : fopen(path, "rb");
    contents all = {0};
    if (stream && read_contents(stream, SIZE_MAX, &all))
        parse(&file, &all);
    else
        lm_fail_with_errno(work, "read", file.path);
    if (stream && !is_standard) fclose(stream);
    free(all.bytes);
    if (!file.sequences.count) LM_REFUSE(work, "%s has no tokens", file.path);
    return work->status ? (lm_sequences){0} : file.sequences;
}

lm_sequences lm_parse_tokens(lm_work *work, const char *name, const char *text,
                             int64_t vocabulary) {
    lm_token_file file = {work, name, .vocabulary = vocabulary};
    make_room(&file, (int64_t)strlen(text) / 2 + 1);
    lm_parse_token_text(&file, text);
    if (!file.sequences.count) LM_REFUSE(work, "%s has no tokens", name);
    return work->status ? (lm_sequences){0} : file.sequences;
}
