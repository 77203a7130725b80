/* The symbols of one file, from all of its sources, on their way into an index. */
#pragma once

#include "base/intern.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/index_writer.h"
#include "binary/unwind/unwind_table.h"

struct symbol {
	uint64_t start;
	const char *name;
	uint32_t size;
	uint16_t name_size; /* without a version */
	uint8_t rank; /* among aliases the lowest wins */
	uint8_t flags;
};

typedef ARRAY(struct symbol) symbol_list;

/* A zeroed set is empty. After a failure it ignores what is added. */
struct symbol_set {
	symbol_list functions, data;
	symbol_list resolvers; /* of indirect functions, which PLT stubs refer to */
	symbol_list jumpers; /* code, by the name of a function that jumps to its start */
	struct intern made_names;
	int error;
};

/* Adds a table, which must stay open as long as the set. Returns whether it has a function. */
bool symbol_set_add_table(struct symbol_set *set, struct elf_symbols *table);

/* Adds a function that counts unless a symbol table has one there. Copies name and suffix. */
void symbol_set_add_fallback(struct symbol_set *set, uint64_t start, uint64_t size,
			     const char *name, const char *suffix);

void symbol_set_add_jumper(struct symbol_set *set, const struct symbol *symbol);

/* The name of the indirect function whose resolver is at an address, or NULL. */
const char *symbol_set_resolver_at(struct symbol_set *set, uint64_t address);

/* Only the entries of `unwind` are used. Returns 0, or the set's first failure. */
int symbol_set_write(struct symbol_set *set, const struct unwind_table *unwind,
		     struct index_writer *writer);

void symbol_set_free(struct symbol_set *set);
