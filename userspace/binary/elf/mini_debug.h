/* MiniDebugInfo: an ELF file of symbols, packed with xz into the section .gnu_debugdata. */
#pragma once

#include "binary/elf/elf_file.h"

/* Opens it as `mini`, whose bytes are in `image`. Leaves `mini` alone if there is none. */
void mini_debug_open(struct elf_file *file, struct elf_file *mini, struct buffer *image);
