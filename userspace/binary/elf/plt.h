/* Names for the stubs through which a file calls other files, which no symbol table holds. */
#pragma once

#include "binary/elf/symbol_set.h"

/* Adds `name@plt` for each stub. Add the symbol tables first: they name indirect functions. */
void plt_add_stubs(struct symbol_set *set, struct elf_symbols *dynamic);
