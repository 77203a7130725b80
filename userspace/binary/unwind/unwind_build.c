/* Fills a table of unwind rows from every source that the ELF file has. */
#include <errno.h>

#include "binary/unwind/cfi.h"
#include "binary/unwind/code_rows.h"
#include "binary/unwind/go_rows.h"
#include "binary/unwind/unwind_roots.h"

/* In the order of trust: each source fills the gaps that those before it left. */
static int read_sources(struct unwind_table *table, struct code_image *image, Elf *debug)
{
	int err = go_rows_read(table, image);
	/* Go's .debug_frame only repeats its table, and costs more to unpack. */
	bool is_go = table->sources & UNWIND_FROM_GO;

	if (!err)
		err = cfi_read_eh_frame(table, image);
	if (!err && !is_go)
		err = cfi_read_debug_frame(table, image, image->elf);
	if (!err && !is_go)
		err = cfi_read_debug_frame(table, image, debug);
	if (!err && !is_go)
		err = unwind_roots_mark_dead_ends(table);
	if (!err)
		err = unwind_roots_mark_entry(table, image);
	if (!err)
		err = code_rows_derive(table, image, debug);
	return err;
}

int unwind_table_build(struct unwind_table *table, Elf *elf, Elf *debug)
{
	const struct unwind_rule none = { .kind = UNWIND_NONE };
	struct code_image image;
	uint32_t id;
	int err;

	*table = (struct unwind_table){ 0 };
	err = intern_add(&table->rules, &none, sizeof(none), &id);
	if (err >= 0)
		err = code_image_open(&image, elf);
	if (err == -ENOEXEC)
		return 0;
	if (!err) {
		table->base = image.base;
		err = read_sources(table, &image, debug);
		code_image_close(&image);
	}
	if (err)
		unwind_table_free(table);
	return err;
}
