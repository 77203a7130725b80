#include "format/wait_cells.h"

#include <errno.h>
#include <string.h>

uint32_t wait_cells_take(struct wait_cells *cells, const char *otherwise)
{
	uint32_t id = 0;

	if (!cells->text.size)
		buffer_append_string(&cells->text, otherwise);
	if (!cells->text.error &&
	    intern_add(&cells->texts, cells->text.data, cells->text.size, &id) < 0)
		cells->text.error = -ENOMEM;
	buffer_resize(&cells->text, 0);
	return id;
}

const char *wait_cells_text(const struct wait_cells *cells, uint32_t id)
{
	return intern_data(&cells->texts, id);
}

int wait_cells_compare(const struct wait_cells *cells, uint32_t a, uint32_t b)
{
	return a == b ? 0 : strcmp(wait_cells_text(cells, a), wait_cells_text(cells, b));
}

void wait_cells_spell(struct wait_cells *cells, struct wait_stack stack, size_t at, bool offsets)
{
	struct frame frame;

	if (at >= stack.depth)
		return;
	frame = *wait_stack_frame(stack, at);
	frame.flags &= ~FRAME_INLINED;
	/* A line is one site however many copies of it the compiler made. */
	spelling_append_frame(&cells->text, stack.profile, &frame,
			      &(struct spelling){ .escaping = ESCAPE_TERMINAL,
						  .offsets = offsets && !frame.source });
}

void wait_cells_count(struct wait_cells *cells, struct wait_leader *leader, uint32_t cell,
		      uint32_t text, uint64_t value)
{
	const uint32_t key[] = { cell, text };
	uint32_t id = 0;
	int added = cells->text.error ?: intern_add(&cells->sum_keys, key, sizeof(key), &id);

	if (added < 0 || (added && array_push(&cells->sums, 0))) {
		cells->text.error = -ENOMEM;
		return;
	}
	leader->count += added;
	cells->sums.items[id] += value;
	if (leader->count == 1 || cells->sums.items[id] > leader->sum ||
	    (cells->sums.items[id] == leader->sum &&
	     wait_cells_compare(cells, text, leader->text) < 0))
		*leader = (struct wait_leader){ text, leader->count, cells->sums.items[id] };
}

void wait_cells_free(struct wait_cells *cells)
{
	buffer_free(&cells->text);
	intern_free(&cells->texts);
	intern_free(&cells->sum_keys);
	array_free(&cells->sums);
}
