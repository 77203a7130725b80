/* Each format of Go's function table. Real programs are among the integration tests. */
#include <criterion/criterion.h>

#include "base/macros.h"
#include "binary/unwind/frame_state.h"
#include "tests/unit/small_elf.h"

#define FUNCTION_SIZE 32
#define RECORD_SIZE 48
#define NAMES 128
#define HEIGHTS 256
#define DIRECTORY 320
#define RECORDS 64 /* from the directory */

enum version {
	GO_1_2,
	GO_1_16,
	GO_1_18,
	GO_1_20
};

static const char *const names[] = { "main.work", "runtime.goexit", "runtime.asyncPreempt" };

static void put(uint8_t *place, uint64_t number, size_t size)
{
	memcpy(place, &number, size);
}

static void put_header(uint8_t *table, enum version version)
{
	static const uint32_t magics[] = { 0xfffffffb, 0xfffffffa, 0xfffffff0, 0xfffffff1 };
	uint8_t *offsets = table + (version == GO_1_16 ? 24 : 32);

	put(table, magics[version], 4);
	table[6] = INSTRUCTION_ALIGNMENT;
	table[7] = 8;
	put(table + 8, ARRAY_SIZE(names), 8);
	if (version == GO_1_2)
		return;
	put(table + 24, SMALL_ELF_CODE, 8);
	put(offsets + 32, DIRECTORY, 8);
	put(offsets, 0, 8);
}

/* Each function has a frame of 32 bytes from its byte 8 to 20, and ends at 24. */
static void put_functions(uint8_t *table, enum version version)
{
	static const uint8_t heights[] = { 2,  8 / INSTRUCTION_ALIGNMENT,
					   64, 12 / INSTRUCTION_ALIGNMENT,
					   63, 4 / INSTRUCTION_ALIGNMENT,
					   0 };
	size_t size = version >= GO_1_18 ? 4 : 8, origin = version == GO_1_2 ? 0 : DIRECTORY;
	uint8_t *entry = table + (version == GO_1_2 ? 16 : DIRECTORY);
	uint64_t start = version >= GO_1_18 ? 0 : SMALL_ELF_CODE;

	memcpy(table + HEIGHTS, heights, sizeof(heights));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++, entry += 2 * size, start += FUNCTION_SIZE) {
		size_t record = DIRECTORY + RECORDS + i * RECORD_SIZE;

		put(entry, start, size);
		put(entry + size, record - origin, size);
		put(table + record + size, NAMES + 32 * i, 4);
		put(table + record + size + 12, HEIGHTS, 4);
		memcpy(table + NAMES + 32 * i, names[i], strlen(names[i]) + 1);
	}
	put(entry, start, size);
}

static void check_version(enum version version)
{
	static const char code[ARRAY_SIZE(names) * FUNCTION_SIZE];
	uint8_t data[640] = { 0 };
	const struct unwind_rule *rule;
	struct unwind_table table;

	put_header(data, version);
	put_functions(data, version);
	small_elf_build_table(&table, (struct small_elf){ .code = code,
							  .code_size = sizeof(code),
							  .data = data,
							  .data_size = sizeof(data),
							  .data_name = ".gopclntab" });
	cr_assert_eq(table.sources, UNWIND_FROM_GO);
	cr_assert(table.entries.count == ARRAY_SIZE(names) && table.entries.items[0].size == 24);
	cr_assert_eq(unwind_table_find(&table, SMALL_ELF_CODE)->cfa_offset, FRAME_ENTRY_HEIGHT);
	rule = unwind_table_find(&table, SMALL_ELF_CODE + 8);
	cr_assert(rule->cfa_offset == FRAME_ENTRY_HEIGHT + 32 && rule->fp_place == UNWIND_SAME);
	rule = unwind_table_find(&table, SMALL_ELF_CODE + 12);
	cr_assert(rule->fp_place == UNWIND_AT_CFA && rule->fp_offset == rule->ra_offset - 8);
	cr_assert_eq(unwind_table_find(&table, SMALL_ELF_CODE + FUNCTION_SIZE)->kind, UNWIND_ROOT);
	cr_assert_eq(unwind_table_find(&table, SMALL_ELF_CODE + 2 * FUNCTION_SIZE)->flags,
		     UNWIND_CALLER_INTERRUPTED);
	unwind_table_free(&table);
}

Test(go_rows, reads_every_format_of_the_table)
{
	for (enum version version = GO_1_2; version <= GO_1_20; version++)
		check_version(version);
}
