#include "tests/gate/chip.h"

#include <elf.h>
#include <string.h>

bool has_instruction(const tern_binary *binary, size_t step, uint32_t mask, uint32_t opcode) {
    const char *file = binary->code;
    Elf64_Ehdr header;
    memcpy(&header, file, sizeof header);
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        memcpy(&section, file + header.e_shoff + i * header.e_shentsize, sizeof section);
        for (size_t at = 0; section.sh_flags & SHF_EXECINSTR && at + step <= section.sh_size;
             at += step) {
            uint32_t word;
            memcpy(&word, file + section.sh_offset + at, sizeof word);
            if ((word & mask) == opcode) return true;
        }
    }
    return false;
}
