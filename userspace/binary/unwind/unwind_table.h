/* The unwind rows of one ELF file. */
#pragma once

#include <libelf.h>
#include <stdint.h>

#include "base/array.h"
#include "base/intern.h"
#include "binary/index/index.h"
#include "bpf/unwind_rule.h"

/* Addresses are 32 bits above `base`. */
struct unwind_row {
	uint32_t address, rule;
};

/* The bounds of one function. */
struct unwind_entry {
	uint32_t start, size;
};

typedef ARRAY(struct unwind_row) unwind_rows;
typedef ARRAY(struct unwind_entry) unwind_entries;

struct unwind_table {
	uint64_t base;
	unwind_rows rows; /* sorted; a gap, and the end, have a row of UNWIND_NONE */
	unwind_entries entries; /* sorted, and apart */
	struct intern rules; /* of struct unwind_rule; rule 0 is UNWIND_NONE */
	unsigned int sources; /* of enum unwind_source */
	unsigned int damaged; /* how many entries could not be read */
};

/* From every source. `debug` is the separate debug file, or NULL. Returns 0 or a negative errno. */
int unwind_table_build(struct unwind_table *table, Elf *elf, Elf *debug);
void unwind_table_free(struct unwind_table *table);

/* How many rows start at or below the address: the last of them is in force there. */
size_t unwind_table_rows_up_to(const struct unwind_table *table, uint64_t address);

/* How many entries start below the address, which is the place of the first that does not. */
size_t unwind_table_entries_below(const struct unwind_table *table, uint64_t address);

/* The size of the entry that starts at the address; 0 if none does. */
uint32_t unwind_table_entry_size(const struct unwind_table *table, uint64_t start);

/* The rule in force at an address. Never NULL. */
const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t address);
