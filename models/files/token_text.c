/* Token ids as text. What could be read in two ways is refused. */
#include "models/files/token_forms.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ",; \t"
#define LINE_ENDS "\r\n"

/* What parts two ids. */
enum { BLANK = 1, TAB = 2, BARE_COMMA = 4, SPACED_COMMA = 8, SEMICOLON = 16 };

typedef struct parser {
    lm_token_file *file;
    const char *text;
    int64_t line;
    bool has_lists; /* then brackets part the sequences, and lines don't */
    int64_t depth;
    bool has_closed_list; /* with the last bracket */

    int gaps, all_gaps;      /* those in this sequence, and in the file */
    int commas, tabs;        /* since the last id; `commas` counts semicolons too */
    int gap;                 /* what those come to */
    bool may_have_thousands; /* in this sequence, as 1 234 */
} parser;

#define REFUSE_LINE(p, format, ...) \
    LM_REFUSE((p)->file->work, "%s, line %" PRId64 format, (p)->file->path, (p)->line, __VA_ARGS__)

/* An integer, however spelled: pandas may write 7.0, and NumPy's savetxt 7.0e+00. But 7.000 is
 * seven thousand in some countries. NaN if it is none. */
static double whole_number(const char *word, size_t length) {
    if (length > 2 && word[0] == '"' && word[length - 1] == '"') word++, length -= 2;
    char *end;
    double number = strtod(word, &end);
    bool is_decimal = end == word + length && strspn(word, "0123456789+-.eE") == length;
    bool is_ambiguous = length > 4 && word[length - 4] == '.';
    return is_decimal && !is_ambiguous && number == floor(number) ? number : NAN;
}

static int64_t ids_so_far(const parser *p) { return p->file->next - p->file->first; }

static void parse_separator(parser *p) {
    char c = *p->text++;
    if (c == ',' || c == ';') {
        p->commas++;
        p->gap = c == ';' ? SEMICOLON : strchr(BLANKS, *p->text) ? SPACED_COMMA : BARE_COMMA;
    } else if (c == '\t' && !p->has_lists) {
        p->tabs++;
        if (!p->commas) p->gap = TAB;
    }
}

/* pandas starts its header with an empty cell, above the index. */
static void check_no_empty_cell(parser *p) {
    int64_t before = ids_so_far(p);
    if ((p->commas ? p->commas : p->tabs) <= (before > 0)) return;
    REFUSE_LINE(p, ", column %" PRId64 ": the cell is empty%s", before + 1,
                before || p->file->sequences.count || p->has_lists
                    ? ""
                    : "; if this line is a header, save the ids with no header and no index");
}

static void note_gap(parser *p, size_t word_length) {
    int gap = !ids_so_far(p) ? 0 : p->gap ? p->gap : BLANK;
    p->gaps |= gap, p->all_gaps |= gap;
    p->may_have_thousands |= gap == BLANK && word_length == 3;
    p->commas = p->tabs = p->gap = 0;
    int alike = p->has_lists ? BARE_COMMA | SPACED_COMMA : BARE_COMMA; /* as JSON allows */
    if ((p->gaps & BARE_COMMA && p->gaps & ~alike) ||
        (p->all_gaps & BARE_COMMA && p->all_gaps & SEMICOLON))
        REFUSE_LINE(p, ": %s",
                    "commas are mixed with other separators, so they may be decimal commas or mark "
                    "thousands; write plain integers, with one kind of separator");
    else if (p->gaps & BLANK && p->gaps != BLANK && (p->may_have_thousands || p->gaps & SEMICOLON))
        REFUSE_LINE(p, ": %s",
                    "blanks are mixed with other separators, so they may mark thousands; write "
                    "plain integers, with one kind of separator");
}

static const char *advice(const parser *p, const char *word, size_t length) {
    if (*word == '"' && word[length] == ',' && !memchr(word + 1, '"', length - 1))
        return "a cell in quotes has a comma, as decimal commas, thousands and lists do";
    return p->file->sequences.count || p->has_lists
               ? "expected integers between commas, semicolons or blanks"
               : "expected integers between commas, semicolons or blanks, and no header";
}

static void parse_id(parser *p) {
    const char *word = p->text;
    size_t length = strcspn(word, p->has_lists ? SEPARATORS LINE_ENDS "[]" : SEPARATORS LINE_ENDS);
    int shown = length < 40 ? (int)length : 40;
    double id = whole_number(word, length);
    p->text += length;
    if (isnan(id))
        REFUSE_LINE(p, ": '%.*s' is no token id; %s", shown, word, advice(p, word, length));
    if (!p->has_closed_list) check_no_empty_cell(p);
    note_gap(p, length);
    if (!(id >= 0 && id < (double)p->file->vocabulary))
        REFUSE_LINE(p, ": id %.*s " LM_OUT_OF_RANGE, shown, word, p->file->vocabulary - 1);
    else if (p->has_closed_list)
        REFUSE_LINE(p, ": id %.*s is outside the innermost brackets", shown, word);
    else
        *p->file->next++ = (int32_t)id;
}

/* Empty cells at its end are fine: a table has them where its rows differ in length. */
static void end_sequence(parser *p) {
    lm_end_sequence(p->file);
    p->gaps = p->commas = p->tabs = p->gap = 0;
    p->may_have_thousands = false;
}

/* A list holds ids or lists, never both. */
static void parse_bracket(parser *p) {
    char bracket = *p->text++;
    p->has_closed_list = bracket == ']';
    p->depth += p->has_closed_list ? -1 : 1;
    if (p->depth < 0 || (bracket == '[' && ids_so_far(p)))
        REFUSE_LINE(p, ": '%c' is out of place; expected lists of ids", bracket);
    end_sequence(p);
}

static void parse_line_end(parser *p) {
    p->text += strncmp(p->text, "\r\n", 2) ? 1 : 2;
    p->line++;
    if (!p->has_lists) end_sequence(p);
}

/* Whether the first line is 0, 1, 2 ..., as wide as the rest would be without `index_columns`. */
static bool numbers_columns(lm_sequences rows, int index_columns) {
    lm_sequence top = rows.list[0];
    for (int64_t i = 0; i < top.length; i++)
        if (top.ids[i] != i) return false;
    return lm_longest((lm_sequences){rows.list + 1, rows.count - 1}) == top.length + index_columns;
}

/* Whether the first column is 0, 1, 2 ... */
static bool numbers_rows(lm_sequences rows) {
    for (int64_t i = 0; i < rows.count; i++)
        if (*rows.list[i].ids != i) return false;
    return true;
}

/* pandas labels columns and rows with numbers, which would pass for ids. */
static void check_no_labels(const parser *p) {
    lm_sequences rows = p->file->sequences;
    if (p->has_lists || rows.count < 2) return;
    lm_sequences body = {rows.list + 1, rows.count - 1};
    bool is_table = p->all_gaps & ~BLANK;
    const char *found = NULL;
    if ((is_table && numbers_columns(rows, 0)) || (numbers_columns(rows, 1) && numbers_rows(body)))
        found = "its first line counts from 0, as a header does";
    else if (is_table && numbers_rows(rows))
        found = "its first column counts from 0, as an index does";
    if (found)
        LM_REFUSE(p->file->work,
                  "%s: %s; save the ids with no header and no index, or if these are ids, put each "
                  "line in brackets",
                  p->file->path, found);
}

void lm_parse_token_text(lm_token_file *file, const char *text) {
    parser p = {.file = file, .text = text, .line = 1};
    p.has_lists = text[strspn(text, SEPARATORS LINE_ENDS)] == '[';
    while (*p.text && !file->work->status) {
        if (strchr(SEPARATORS, *p.text))
            parse_separator(&p);
        else if (strchr(LINE_ENDS, *p.text))
            parse_line_end(&p);
        else if (p.has_lists && strchr("[]", *p.text))
            parse_bracket(&p);
        else
            parse_id(&p);
    }
    if (p.depth) LM_REFUSE(file->work, "%s is truncated: a ']' is missing", file->path);
    end_sequence(&p);
    check_no_labels(&p);
}
