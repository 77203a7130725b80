/* The input is machine code with no unwind information. Half of all inputs have an entry point. */
#include "tests/unit/small_elf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct unwind_table table;

	small_elf_build_table(&table, (struct small_elf){ .code = data,
							  .code_size = size,
							  .entry = size % 2 ? SMALL_ELF_CODE : 0 });
	unwind_table_free(&table);
	return 0;
}
