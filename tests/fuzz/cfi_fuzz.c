/* The first byte chooses between .eh_frame and .debug_frame. */
#include "tests/unit/small_elf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char code[256];
	struct unwind_table table;

	if (!size)
		return 0;
	small_elf_build_table(
		&table,
		(struct small_elf){ .code = code,
				    .code_size = sizeof(code),
				    .data = data + 1,
				    .data_size = size - 1,
				    .data_name = data[0] & 1 ? ".debug_frame" : ".eh_frame" });
	unwind_table_free(&table);
	return 0;
}
