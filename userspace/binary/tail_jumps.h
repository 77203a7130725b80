/* A function that ends by jumping to another leaves no frame, and the other may have no name. */
#pragma once

#include "binary/symbol_set.h"

/* Some kernels' vDSO exports a function that only jumps to a nameless one. That one gets its name.
 */
void tail_jumps_name_vdso(struct symbol_set *set, Elf *elf, const struct unwind_table *unwind);

/* Adds to the set's `jumpers` where the functions of POSIX threads and semaphores go on. */
void tail_jumps_note_threading(struct symbol_set *set, Elf *elf, const struct unwind_table *unwind);
