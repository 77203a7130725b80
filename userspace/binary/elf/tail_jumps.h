/* A function that ends by jumping to another leaves no frame, and the other may have no name. */
#pragma once

#include "binary/elf/symbol_set.h"

/* Where a function of the vDSO only jumps to a nameless one, that one gets its name. */
void tail_jumps_name_vdso(struct symbol_set *set, Elf *elf, const struct unwind_table *unwind);

/* Adds to the set's `jumpers` where the functions of POSIX threads and semaphores go on. */
void tail_jumps_note_threading(struct symbol_set *set, Elf *elf, const struct unwind_table *unwind);
