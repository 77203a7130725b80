#include "resolve/symbols/kernel_programs.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

#define MAX_PROGRAMS 65536

/* The number of programs that start at or below the address. */
static size_t count_up_to(const struct kernel_programs *programs, uint64_t address)
{
	return array_count_while(program, &programs->by_start, program->start <= address);
}

/* The next program, of any time, below *cursor that reaches past `start`. */
static struct kernel_program *next_overlap(const struct kernel_programs *programs, uint64_t start,
					   size_t *cursor)
{
	while (*cursor) {
		struct kernel_program *program = &programs->by_start.items[--*cursor];

		if (program->start >= start || start - program->start < program->size)
			return program;
		if (start - program->start >= programs->largest_size)
			break;
	}
	return NULL;
}

static void name_program(struct kernel_program *program, const char *name)
{
	if (!program->name && *name)
		program->name = strdup(name);
}

static void insert(struct kernel_programs *programs, struct kernel_program program,
		   const char *name)
{
	size_t i = count_up_to(programs, program.start), count = programs->by_start.count;
	struct kernel_program *place;

	if (count >= MAX_PROGRAMS || array_push(&programs->by_start, program))
		return;
	place = &programs->by_start.items[i];
	memmove(place + 1, place, (count - i) * sizeof(*place));
	*place = program;
	name_program(place, name);
	programs->largest_size = MAX(programs->largest_size, program.size);
}

void kernel_programs_note(struct kernel_programs *programs, uint64_t time, uint64_t start,
			  uint32_t size, const char *name, bool removed)
{
	size_t cursor = count_up_to(programs, start + MAX(size, 1) - 1);
	struct kernel_program *old;
	uint64_t free_since = 0;
	bool known = false;

	/* Whatever was there is gone now, even if the record that said so was lost. */
	while ((old = next_overlap(programs, start, &cursor))) {
		if (removed && old->unloaded == NEVER && old->start == start && old->size == size) {
			name_program(old, name);
			known = true;
		}
		old->unloaded = MIN(old->unloaded, time);
		free_since = MAX(free_since, old->unloaded);
	}
	if (!removed)
		insert(programs, (struct kernel_program){ start, size, time, NEVER, NULL }, name);
	else if (!known)
		insert(programs, (struct kernel_program){ start, size, free_since, time, NULL },
		       name);
}

void kernel_programs_add_listed(struct kernel_programs *programs, uint64_t start, uint32_t size,
				const char *name)
{
	size_t cursor = count_up_to(programs, start + MAX(size, 1) - 1);
	struct kernel_program *old = next_overlap(programs, start, &cursor);

	if (!old)
		insert(programs, (struct kernel_program){ start, size, 0, NEVER, NULL }, name);
	else if (old->unloaded == NEVER && old->start == start && old->size == size)
		name_program(old, name);
}

const struct kernel_program *kernel_programs_find(const struct kernel_programs *programs,
						  uint64_t address, uint64_t time)
{
	size_t cursor = count_up_to(programs, address);
	const struct kernel_program *program;

	while ((program = next_overlap(programs, address, &cursor)))
		if (program->loaded <= time && time < program->unloaded)
			return program;
	return NULL;
}

void kernel_programs_forget_before(struct kernel_programs *programs, uint64_t time)
{
	size_t kept = 0;

	array_for_each(program, &programs->by_start) {
		if (program->unloaded < time)
			free(program->name);
		else
			programs->by_start.items[kept++] = *program;
	}
	programs->by_start.count = kept;
}

void kernel_programs_free(struct kernel_programs *programs)
{
	array_for_each(program, &programs->by_start)
		free(program->name);
	array_free(&programs->by_start);
}
