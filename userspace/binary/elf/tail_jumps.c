#include "binary/elf/tail_jumps.h"

#include <errno.h>

#include "base/text.h"
#include "binary/unwind/code_image.h"
#include "binary/unwind/instruction.h"

/* A jump, with at most a landing pad and the making and unmaking of a frame before it. */
#define MAX_WRAPPER_SIZE 16
#define MAX_FUNCTION_SIZE (4 * KIB)
#define MAX_FUNCTIONS 2048

struct search {
	struct symbol_set *set;
	const struct unwind_table *unwind;
	bool (*is_wanted)(const struct symbol *function);
	/* `target` has the bounds of the code that is jumped to, and the jumper's name. */
	void (*add)(struct symbol_set *set, const struct symbol *target);
};

static void follow(const struct search *search, struct code_image *image, struct symbol function)
{
	uint64_t address = function.start;
	struct instruction instruction;

	while (address - function.start < function.size &&
	       instruction_decode(code_image_peek(image, address), address, &instruction)) {
		struct symbol target = function;

		address += instruction.size;
		if ((instruction.flow != FLOW_JUMP && instruction.flow != FLOW_BRANCH) ||
		    instruction.target - function.start < function.size)
			continue;
		target.start = instruction.target;
		target.size = unwind_table_entry_size(search->unwind, target.start);
		search->add(search->set, &target);
	}
}

static void search_functions(const struct search *search, Elf *elf)
{
	const symbol_list *functions = &search->set->functions;
	size_t count = functions->count, left = MAX_FUNCTIONS, i = 0;
	struct code_image image;
	int err;

	while (i < count && !search->is_wanted(&functions->items[i]))
		i++;
	err = i < count ? code_image_open(&image, elf) : -ENOENT;
	if (err == -ENOMEM)
		search->set->error = err;
	if (err)
		return;
	for (; i < count && left; i++) {
		if (search->is_wanted(&functions->items[i])) {
			follow(search, &image, functions->items[i]);
			left--;
		}
	}
	code_image_close(&image);
}

static bool is_vdso_wrapper(const struct symbol *function)
{
	return function->size <= MAX_WRAPPER_SIZE &&
	       (text_starts_with(function->name, "__vdso_") ||
		text_starts_with(function->name, "__kernel_"));
}

static void add_name(struct symbol_set *set, const struct symbol *target)
{
	symbol_set_add_fallback(set, target->start, target->size, target->name, "");
}

void tail_jumps_name_vdso(struct symbol_set *set, Elf *elf, const struct unwind_table *unwind)
{
	search_functions(&(struct search){ set, unwind, is_vdso_wrapper, add_name }, elf);
}

static bool is_threading(const struct symbol *function)
{
	return function->size <= MAX_FUNCTION_SIZE &&
	       (text_starts_with(function->name, "pthread_") ||
		text_starts_with(function->name, "sem_"));
}

void tail_jumps_note_threading(struct symbol_set *set, Elf *elf, const struct unwind_table *unwind)
{
	search_functions(&(struct search){ set, unwind, is_threading, symbol_set_add_jumper }, elf);
}
