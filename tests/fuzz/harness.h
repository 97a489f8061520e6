/* What the harnesses share. Each defines try_input(), which libFuzzer or replay.c drives. */
#ifndef TERN_TESTS_FUZZ_HARNESS_H
#define TERN_TESTS_FUZZ_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof(*(array))))

/* Bytes, with a zero after them. */
typedef struct span {
    char *bytes;
    size_t size;
} span;

/* It runs in a folder of its own, and may change the input. */
void try_input(span input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts, which is how a fuzzer is told of a fault. */
#define EXPECT(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
_Noreturn void give_up(const char *file, int line, const char *condition);

void put_file(const char *path, const span *parts, int count);
/* Free its bytes. */
span get_file(const char *path);
void empty_folder(void);

/* Takes from `rest` all up to the separator, or to the end, and drops the separator. */
span cut(span *rest, const char *separator);

/* Whether a terminal would only show it: it has no control characters but tabs and line feeds. */
bool is_safe_to_show(const char *text);

#endif
