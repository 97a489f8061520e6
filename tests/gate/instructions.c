#include "tests/gate/chip.h"

#include <elf.h>
#include <string.h>

machine_code code_section(const tern_binary *binary, int number) {
    const char *file = binary->code;
    Elf64_Ehdr header;
    memcpy(&header, file, sizeof header);
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        memcpy(&section, file + header.e_shoff + i * header.e_shentsize, sizeof section);
        if (section.sh_flags & SHF_EXECINSTR && !number--)
            return (machine_code){file + section.sh_offset, section.sh_size};
    }
    return (machine_code){0};
}

bool has_instruction(const tern_binary *binary, size_t step, uint32_t mask, uint32_t opcode) {
    machine_code code;
    for (int number = 0; (code = code_section(binary, number)).bytes; number++)
        for (size_t at = 0; at + step <= code.size; at += step) {
            uint32_t word;
            memcpy(&word, code.bytes + at, sizeof word);
            if ((word & mask) == opcode) return true;
        }
    return false;
}
