#include "bench/analysis/grid.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_PADDING = 100 };

static json_t *lines_of(const json_t *grid) { return json_object_get(grid, "lines"); }
static json_t *notes_of(const json_t *grid) { return json_object_get(grid, "notes"); }
static size_t width_of(const json_t *grid) {
    return json_array_size(json_array_get(lines_of(grid), 0));
}

json_t *grid_new(void) { return json_pack("{s[] s[]}", "notes", "lines"); }

void grid_note(json_t *grid, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(notes_of(grid), json_vsprintf(format, arguments));
    va_end(arguments);
}

void grid_line(json_t *grid) { json_array_append_new(lines_of(grid), json_array()); }

void grid_cell(json_t *grid, const char *format, ...) {
    json_t *lines = lines_of(grid), *last = json_array_get(lines, json_array_size(lines) - 1);
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(last, json_vsprintf(format, arguments));
    va_end(arguments);
}

void grid_cells(json_t *grid, const char *const *texts) {
    for (; *texts; texts++) grid_cell(grid, "%s", *texts);
}

short_text duration(double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    int unit = 0;
    for (; unit < 3 && seconds < 0.99995; unit++) seconds *= 1000;
    short_text shown;
    int decimals = seconds < 9.9995 ? 3 : seconds < 99.995 ? 2 : 1;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", decimals, seconds, units[unit]);
    return shown;
}

static int characters(const char *text) {
    int count = 0;
    for (; *text && count < WIDEST_PADDING; text++) count += (*text & 0xc0) != 0x80;
    return count;
}

void grid_print_text(FILE *out, const json_t *grid) {
    size_t i, columns = width_of(grid);
    const json_t *line;
    for (i = 0; i < json_array_size(notes_of(grid)); i++)
        fprintf(out, "%s\n", text_in(notes_of(grid), i));
    fputc('\n', out);
    int *widths = calloc(columns + 1, sizeof *widths);
    if (!widths) return;
    json_array_foreach(lines_of(grid), i, line) {
        for (size_t c = 0; c < columns; c++)
            if (characters(text_in(line, c)) > widths[c]) widths[c] = characters(text_in(line, c));
    }
    json_array_foreach(lines_of(grid), i, line) {
        int blanks = 0; /* held back, so that no line ends in them */
        for (size_t c = 0; c < columns; c++) {
            const char *cell = text_in(line, c);
            int padding = widths[c] - characters(cell);
            blanks += c ? 2 + padding : 0;
            if (*cell) fprintf(out, "%*s%s", blanks, "", cell), blanks = 0;
            blanks += c ? 0 : padding;
        }
        fputc('\n', out);
    }
    free(widths);
}

static void print_markdown_text(FILE *out, const char *text) {
    for (; *text; text++) {
        if (strchr("\\`*_[]<>|&~$#", *text)) fputc('\\', out);
        fputc(*text, out);
    }
}

void grid_print_markdown(FILE *out, const json_t *grid) {
    size_t i, columns = width_of(grid);
    const json_t *line;
    for (i = 0; i < json_array_size(notes_of(grid)); i++) {
        print_markdown_text(out, text_in(notes_of(grid), i));
        fputs("\n\n", out);
    }
    json_array_foreach(lines_of(grid), i, line) {
        if (!json_array_size(line)) continue;
        for (size_t c = 0; c < columns; c++) {
            fputs(c ? " | " : "| ", out);
            print_markdown_text(out, text_in(line, c));
        }
        fputs(" |\n", out);
        for (size_t c = 0; i == 0 && c <= columns; c++)
            fputs(c == 0 ? "|---" : c < columns ? "|--:" : "|\n", out);
    }
}

/* A spreadsheet would run a cell that starts like a formula, unless a quote comes first. */
static void print_csv_cell(FILE *out, const char *text) {
    char first = text[strspn(text, " ")];
    bool needs_quotes = text[strcspn(text, ",;\"")];
    if (needs_quotes) fputc('"', out);
    if (first && strchr("=+-@", first)) fputc('\'', out);
    for (; *text; text++) {
        if (*text == '"') fputc('"', out);
        fputc(*text, out);
    }
    if (needs_quotes) fputc('"', out);
}

void grid_print_csv(FILE *out, const json_t *grid) {
    size_t i;
    const json_t *line;
    json_array_foreach(lines_of(grid), i, line) {
        for (size_t c = 0; c < json_array_size(line); c++) {
            print_csv_cell(out, text_in(line, c));
            fputs(c + 1 < json_array_size(line) ? "," : "\r\n", out);
        }
    }
}

void print_escaped(FILE *out, const char *text) {
    for (; *text; text++)
        if (strchr("&<>\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
}

static void print_element(FILE *out, const char *tag, const char *text) {
    fprintf(out, "<%s>", tag);
    print_escaped(out, text);
    fprintf(out, "</%s>", tag);
}

void grid_print_html(FILE *out, const json_t *grid) {
    size_t i, columns = width_of(grid);
    const json_t *line;
    for (i = 0; i < json_array_size(notes_of(grid)); i++)
        print_element(out, "p", text_in(notes_of(grid), i));
    fputs("<div class=\"wide\"><table>\n", out);
    json_array_foreach(lines_of(grid), i, line) {
        if (!json_array_size(line)) continue;
        fputs("<tr>", out);
        for (size_t c = 0; c < columns; c++) print_element(out, i ? "td" : "th", text_in(line, c));
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}
