/* Takes libFuzzer's place, and runs a harness on each file that is named, by its absolute path. */
#include "tests/fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    EXPECT(argc > 1);
    for (int i = 1; i < argc; i++) {
        dprintf(STDERR_FILENO, "%s\n", argv[i]);
        span input = get_file(argv[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)input.bytes, input.size);
        free(input.bytes);
    }
    return EXIT_SUCCESS;
}
