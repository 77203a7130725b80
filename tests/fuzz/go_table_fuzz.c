/* The input is both the function table and the code that it describes. */
#include "tests/unit/small_elf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct unwind_table table;

	small_elf_build_table(&table, (struct small_elf){ .code = data,
							  .code_size = size,
							  .data = data,
							  .data_size = size,
							  .data_name = ".gopclntab" });
	unwind_table_free(&table);
	return 0;
}
