/* The lines of source and the inlined calls of a file's code, as tables of its index. */
#pragma once

#include "base/intern.h"
#include "binary/elf/elf_file.h"
#include "binary/elf/index_writer.h"

typedef ARRAY(struct index_range) range_list;

/* Begin with lines_start(). After a failure nothing is added, and lines_finish() tells of it. */
struct lines {
	struct index_writer *writer;
	struct intern texts;
	ARRAY(uint32_t) text_offsets;
	struct intern places;
	range_list lines, inlines, first_lines; /* as the tables of those names have them */
	int error;
};

void lines_start(struct lines *lines, struct index_writer *writer);

uint32_t lines_add_text(struct lines *lines, const char *text);
uint32_t lines_add_source(struct lines *lines, const char *path); /* NULL if it is not known */

/* Add a call after its caller, so that an inner call has the higher number. */
uint32_t lines_add_place(struct lines *lines, const struct index_place *place);

void lines_add_range(struct lines *lines, range_list *list, uint64_t start, uint64_t end,
		     uint32_t value);
void lines_add_line(struct lines *lines, uint64_t start, uint64_t end, const char *source,
		    uint32_t line);

/* Writes the tables, and frees them. Returns 0, -ENOMEM, or -EBADMSG if there is no line. */
int lines_finish(struct lines *lines);

/* `dwarf` is the file itself or its debug file. `alt` is what dwz has split off that, or NULL. */
void lines_read_dwarf(struct lines *lines, const struct elf_file *file, struct elf_file *dwarf,
		      struct elf_file *alt);

/* From the tables of Go's runtime, which stripping leaves in. Go 1.18 and later. */
void lines_read_go(struct lines *lines, const struct elf_file *file);
