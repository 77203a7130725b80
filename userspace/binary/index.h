/*
 * The flat index of one ELF file: its symbols, unwind rows and lines, sorted for O(log n) look-ups.
 * Addresses are the file's own, as readelf and addr2line have them. Strings last as long as the
 * index. An index comes from a process that read a foreign file, so nothing in it is trusted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/unwind_rule.h"

struct index;

struct index_symbol {
	const char *name; /* as the file has it, so perhaps mangled */
	uint64_t start, size;
};

struct index_line {
	const char *function; /* the inlined function; NULL for the one that holds the code */
	const char *source;
	uint32_t line;
};

/* A rule holds from its row's address up to the next row's. */
struct index_row {
	uint64_t address;
	const struct unwind_rule *rule;
};

/* The address of the code at an offset in the file. */
bool index_address_of(const struct index *index, uint64_t file_offset, uint64_t *address);

/* The function, or the data object, whose size covers the address. */
bool index_find_function(const struct index *index, uint64_t address, struct index_symbol *symbol);
bool index_find_data(const struct index *index, uint64_t address, struct index_symbol *symbol);

/* The start of the unwind entry that covers the address. */
bool index_find_entry(const struct index *index, uint64_t address, uint64_t *start);

/* Fills in up to `max` lines, the innermost inlined function first, and returns how many. */
size_t index_find_lines(const struct index *index, uint64_t address, struct index_line *lines,
			size_t max);

/* How many rows start at or below the address: the last of them is in force there. */
size_t index_rows_up_to(const struct index *index, uint64_t address);

/* False past the last row. Code with no unwind information has rows of kind UNWIND_NONE. */
bool index_row_at(const struct index *index, size_t position, struct index_row *row);

/* In hex, or "". */
const char *index_build_id(const struct index *index);
