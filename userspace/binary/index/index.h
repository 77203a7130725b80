/*
 * The flat index of one ELF file: its symbols, unwind rows and lines, sorted for O(log n) look-ups.
 * Addresses are the file's own, as readelf and addr2line have them. Strings last as long as the
 * index. An index comes from a process that read a foreign file, so nothing in it is trusted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "bpf/unwind_rule.h"

/* Room for a build id in hex. A longer one counts as none. */
#define ELF_BUILD_ID_SIZE 132

struct index;

struct index_symbol {
	const char *name; /* as the file has it, so perhaps mangled */
	uint64_t start, size;
};

struct index_line {
	const char *function; /* the inlined function; NULL for the one that holds the code */
	const char *source;
	uint32_t line, first_line; /* the latter of the function, or 0 */
};

/* A rule holds from its row's address up to the next row's. */
struct index_row {
	uint64_t address;
	const struct unwind_rule *rule;
};

enum index_name_source {
	INDEX_NAMES_SYMTAB = 1,
	INDEX_NAMES_DYNSYM = 2,
	INDEX_NAMES_DEBUG_FILE = 4,
	INDEX_NAMES_MINI_DEBUG = 8,
	INDEX_NAMES_GO = 16,
	INDEX_NAMES_LINES = 32,
};

enum unwind_source {
	UNWIND_FROM_EH_FRAME = 1,
	UNWIND_FROM_DEBUG_FRAME = 2,
	UNWIND_FROM_GO = 4,
	UNWIND_FROM_CODE = 8,
};

/* What an index lacks though its file promised it. */
enum index_flaw {
	INDEX_FLAW_DAMAGED = 1, /* parts of the file could not be read */
	INDEX_FLAW_DEBUG_MISMATCH = 2, /* the only debug files belong to another build */
	INDEX_FLAW_DEBUG_DAMAGED = 4,
	INDEX_FLAW_NO_LINES = 8, /* there is DWARF, and it could not be read */
	INDEX_FLAW_DEBUG_DISTRUSTED = 16, /* a debug file was passed over for its owner or mode */
};

/* Maps the index at the start of a file that never changes. -EBADMSG: damaged or outdated. */
int index_open(int fd, struct index **index);
void index_close(struct index *index);

/* The address of the code at an offset in the file. */
bool index_address_of(const struct index *index, uint64_t file_offset, uint64_t *address);

/* The function, or the data object, whose size covers the address. */
bool index_find_function(const struct index *index, uint64_t address, struct index_symbol *symbol);
bool index_find_data(const struct index *index, uint64_t address, struct index_symbol *symbol);

/*
 * A function of POSIX threads or semaphores that jumps to the one at the address, or NULL. Several
 * may, so this tells what the code is for, and is not its name.
 */
const char *index_find_jumper(const struct index *index, uint64_t address);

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

size_t index_size(const struct index *index);

/* Sets of enum index_name_source and of enum index_flaw. */
unsigned int index_name_sources(const struct index *index);
unsigned int index_flaws(const struct index *index);

/* For people: ".dynsym, debug file" and ".eh_frame", say, or "none". */
void index_describe_names(const struct index *index, struct buffer *out);
void index_describe_rows(const struct index *index, struct buffer *out);

/* Whether a function goes by this name, as the file has it. Reads every name. */
bool index_defines(const struct index *index, const char *name);
