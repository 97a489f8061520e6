/* The input is up to three result files, with a line of "---" between two. They go through
 * `tern-bench compare` and `report`, and all that those write must be well formed. */
#include "bench/commands/commands.h"
#include "tests/fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As printf spells them. A key such as extra_info is none. */
static bool has_non_finite(span text) {
    const char *end = text.bytes + text.size;
    for (const char *c = text.bytes; c + 3 <= end; c++)
        if (!memcmp(c, "nan", 3) || (!memcmp(c, "inf", 3) && c[3] != 'o')) return true;
    return false;
}

static bool may_name_non_finite;

static void expect_text(span text) {
    json_t *utf8 = json_stringn(text.bytes, text.size);
    EXPECT(utf8 && strlen(text.bytes) == text.size && is_safe_to_show(text.bytes));
    EXPECT(may_name_non_finite || !has_non_finite(text));
    json_decref(utf8);
}

static void expect_markdown(span table) {
    expect_text(table);
    for (int width = 0; table.size;) {
        int bars = 0;
        for (const char *c = cut(&table, "\n").bytes; *c; c += *c == '\\' ? 2 : 1) {
            EXPECT(*c != '<' && *c != '[' && (*c != '\\' || c[1]));
            bars += *c == '|';
        }
        if (!width) width = bars;
        EXPECT(bars == width);
    }
}

static void expect_csv(span table) {
    for (int width = 0; table.size;) {
        span line = cut(&table, "\r\n");
        expect_text(line);
        int cells = 1;
        bool is_quoted = false;
        for (const char *c = line.bytes; *c; c++) {
            if (c == line.bytes || (c[-1] == ',' && !is_quoted)) {
                char first = c[(*c == '"') + strspn(c + (*c == '"'), " ")];
                EXPECT(!first || !strchr("=+-@", first));
            }
            cells += *c == ',' && !is_quoted;
            is_quoted ^= *c == '"';
        }
        if (!width) width = cells;
        EXPECT(cells == width && !is_quoted);
    }
}

/* No name from a file may open an element, or end an attribute. */
static void expect_page(span page) {
    static const char elements[] = " !DOCTYPE html meta title style h1 h2 p div table tr th td "
                                   "figure a svg g rect text path circle polygon ";
    EXPECT(!*cut(&page, "<").bytes);
    while (page.size) {
        span text = cut(&page, "<"), tag = cut(&text, ">");
        expect_text(text);
        EXPECT(!strpbrk(text.bytes, "\">") || !strcmp(tag.bytes, "style"));
        const char *name = cut(&tag, " ").bytes;
        char word[16];
        snprintf(word, sizeof word, " %s ", name + (*name == '/'));
        EXPECT(strstr(elements, word));
        if (!strcmp(name, "a")) {
            EXPECT(!*cut(&tag, "download=\"").bytes);
            EXPECT(!strpbrk(cut(&tag, "\" href=\"data:image/svg+xml,").bytes, "\"/"));
            EXPECT(tag.size && strchr(tag.bytes, '"') == tag.bytes + tag.size - 1);
        } else {
            EXPECT(!has_non_finite(tag));
        }
    }
}

/* Gives the command's exit status. */
static int run(int (*command)(const options *), const options *o) {
    span out = {0}, errors = {0};
    FILE *real_out = stdout, *real_errors = stderr;
    stdout = open_memstream(&out.bytes, &out.size);
    stderr = open_memstream(&errors.bytes, &errors.size);
    EXPECT(stdout && stderr);
    int status = command(o);
    EXPECT(!fclose(stdout) && !fclose(stderr));
    stdout = real_out, stderr = real_errors;
    expect_text(out);
    EXPECT(is_safe_to_show(errors.bytes));
    EXPECT(status == (strstr(errors.bytes, "tern-bench: ") ? EXIT_FAILURE : EXIT_SUCCESS));
    free(out.bytes);
    free(errors.bytes);
    return status;
}

/* Only a failure may leave the file unwritten. */
static void expect_file(int status, const char *path, void (*expect)(span)) {
    if (status && access(path, F_OK)) return;
    span contents = get_file(path);
    expect(contents);
    free(contents.bytes);
}

void try_input(span input) {
    may_name_non_finite = has_non_finite(input) || memmem(input.bytes, input.size, "\\u", 2);
    /* The input's size picks the options. */
    options o = {.words = (char *[]){"a.json", "b.json", "c.json"},
                 .stats = input.size % 2,
                 .fail_below = (double[]){0, 0.95, 1.5}[input.size % 3],
                 .csv = "table.csv",
                 .markdown = "table.md",
                 .page = "report.html",
                 .plots = input.size % 5 ? NULL : "plots"};
    do {
        span file = cut(&input, "\n---\n");
        put_file(o.words[o.word_count++], &file, 1);
    } while (input.size && o.word_count < 3);

    int status = run(command_compare, &o);
    expect_file(status, o.csv, expect_csv);
    expect_file(status, o.markdown, expect_markdown);
    expect_file(run(command_report, &o), o.page, expect_page);
    empty_folder();
}
