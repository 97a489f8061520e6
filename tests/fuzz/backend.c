/* The input is TERN_BACKEND. On each of a few made-up machines, it must choose as docs/runtime.md
 * says. The backends here keep the real ones, and so the drivers, out of the link. */
#include "backends/backend.h"
#include "tests/fuzz/harness.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <tern/tern.h>

/* The made-up backends do nothing with most of their arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { BACKENDS = 3, MOST_CHOICES = 16, MOST_LETTERS = 255 };
static const char *const names[BACKENDS] = {"cuda", "hip", "opencl"};

/* For each backend, a letter for each device: it works, is busy, or can't be described. */
static const char *const machines[][BACKENDS] = {{"", "", ""},     {"ww", "w", "wwwwwwwwwwww"},
                                                 {"", "", "ww"},   {"bb", "", "ww"},
                                                 {"", "dd", "ww"}, {"w", "bw", "wb"}};
static const char *const *machine;
static int open_count;

static tern_result count_devices(int backend, int *count) {
    *count = (int)strlen(machine[backend]);
    return *count ? TERN_RESULT_OK : tern_result_fail(TERN_RESULT_UNAVAILABLE, "no driver");
}

static tern_result fail_if(char state, int backend, int index) {
    EXPECT(index >= 0 && index < (int)strlen(machine[backend]));
    return machine[backend][index] == state ? tern_result_fail(TERN_RESULT_FAILED, "out of order")
                                            : TERN_RESULT_OK;
}

static void close_device(void *device) { open_count--; }
static const tern_device_calls calls = {.close = close_device};

#define BACKEND(id, number)                                              \
    static tern_result start_##id(const tern_setup *setup, int *count) { \
        return count_devices(number, count);                             \
    }                                                                    \
    static tern_result describe_##id(int index, tern_chip *chip) {       \
        return fail_if('d', number, index);                              \
    }                                                                    \
    static tern_result open_##id(int index, void **device) {             \
        TERN_TRY(fail_if('b', number, index));                           \
        *device = &open_count, open_count++;                             \
        return TERN_RESULT_OK;                                           \
    }                                                                    \
    const tern_backend tern_##id##_backend = {.name = #id,               \
                                              .start = start_##id,       \
                                              .describe = describe_##id, \
                                              .open = open_##id,         \
                                              .calls = &calls}
BACKEND(cuda, 0);
BACKEND(hip, 1);
BACKEND(opencl, 2);

tern_result tern_opencl_open_in(void *context, void *device_id, int *index, void **device) {
    abort();
}
void tern_opencl_handles(void *device, void **context, void **device_id) { abort(); }

typedef struct choice {
    int backend; /* BACKENDS: auto */
    int index;
} choice;

static bool skip(const char **text, const char *word) {
    bool is_there = !strncmp(*text, word, strlen(word));
    if (is_there) *text += strlen(word);
    return is_there;
}

/* Gives how many choices there are, or 0 for text that must be refused. */
static int parse(const char *text, choice *choices) {
    int count = 0;
    choices[0] = (choice){BACKENDS, 0};
    while (*text) {
        if (skip(&text, ",")) continue;
        choice c = {0};
        while (c.backend < BACKENDS && !skip(&text, names[c.backend])) c.backend++;
        if (c.backend == BACKENDS && !skip(&text, "auto")) return 0;
        if (skip(&text, ":")) {
            int digits = 0;
            for (; digits < 4 && isdigit((unsigned char)*text); digits++)
                c.index = 10 * c.index + (*text++ - '0');
            if (!digits) return 0;
        }
        if ((*text && *text != ',') || count == MOST_CHOICES) return 0;
        choices[count++] = c;
    }
    return count ? count : 1;
}

static bool works(int backend, int index) {
    return index < (int)strlen(machine[backend]) && machine[backend][index] == 'w';
}

/* The backend that serves a choice, or -1. */
static int resolve(choice c) {
    for (int b = 0; c.backend == BACKENDS && b < BACKENDS; b++)
        if (c.index ? *machine[b] : works(b, 0)) c.backend = b;
    return c.backend < BACKENDS && works(c.backend, c.index) ? c.backend : -1;
}

static void expect_choice(const char *text, const choice *choices, int count) {
    tern_device_options options = TERN_DEVICE_OPTIONS_INIT;
    options.backend = text, options.target = options.log = "";
    tern_device *device;
    tern_status status = tern_device_open(&options, &device);
    int first = 0, backend = -1;
    while (first < count && (backend = resolve(choices[first])) < 0) first++;
    if (backend >= 0) {
        tern_device_info info = TERN_DEVICE_INFO_INIT;
        EXPECT(!status && !tern_device_describe(device, &info));
        EXPECT(!strcmp(info.backend, names[backend]));
        EXPECT(info.index == choices[first].index);
    } else {
        EXPECT(!device && status == (count ? TERN_ERROR_UNAVAILABLE : TERN_ERROR_INVALID_ARGUMENT));
        EXPECT(strstr(tern_last_error(), count ? "could be opened\n  " : "; expected cuda, hip"));
    }
    tern_device_close(device);
    EXPECT(!open_count);
}

void try_input(span input) {
    char letters[MOST_LETTERS + 2] = "";
    size_t length = 0;
    for (const char *c = input.bytes; *c && length <= MOST_LETTERS; c++)
        if (!strchr(" \t\r\n", *c)) letters[length++] = (char)tolower((unsigned char)*c);
    choice choices[MOST_CHOICES];
    int count = length > MOST_LETTERS ? 0 : parse(letters, choices);
    for (int i = 0; i < COUNT(machines); i++) {
        machine = machines[i];
        expect_choice(input.bytes, choices, count);
    }
}
