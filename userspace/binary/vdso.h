/* The vDSO: the small library that the kernel maps into every process. */
#pragma once

struct elf_file;
struct symbol_set;
struct unwind_table;

/* A memfd with a copy of ours, which every 64-bit process shares; or a negative errno. */
int vdso_copy(void);

/* Some kernels export a function that only jumps to a nameless one. That one gets its name. */
void vdso_name_jump_targets(struct symbol_set *set, struct elf_file *file,
			    struct unwind_table *unwind);
