#include "resolve/stack/location.h"

#include "base/clock.h"
#include "base/macros.h"

uint64_t location_address(const struct location *location)
{
	return location->frame & ~(FRAME_EXACT | FRAME_RUN);
}

uint64_t location_instruction(const struct location *location)
{
	return location_address(location) - !(location->frame & FRAME_EXACT);
}

uint64_t location_file_offset(const struct location *location)
{
	const struct backing *backing = location_backing(location);

	if (backing->original)
		return location_instruction(location) - backing->original->bias;
	return location_instruction(location) - backing->entry.start + backing->entry.offset;
}

const struct index *location_index(const struct location *location, uint64_t *address)
{
	const struct module *module = binding_module(location->binding);
	const struct index *index = module ? module_index(module) : NULL;

	if (!index)
		return NULL;
	*address = location_file_offset(location);
	if (location_backing(location)->original || index_address_of(index, *address, address))
		return index;
	return NULL;
}

const struct unwind_rule *location_rule(const struct location *location)
{
	static const struct unwind_rule none = { .kind = UNWIND_NONE };
	uint64_t address = 0;
	const struct index *index = location_index(location, &address);
	size_t rows = index ? index_rows_up_to(index, address) : 0;
	struct index_row row;

	return rows && index_row_at(index, rows - 1, &row) ? row.rule : &none;
}

bool location_code_range(const struct location *location, const struct address_space *space,
			 struct code_range *range)
{
	uint64_t instruction = location_instruction(location), address = 0, start, end;
	const struct mapping *mapping = address_space_find(space, instruction, NEVER);

	if (!mapping || mapping->backing != location_backing(location))
		return false;
	address_space_span(space, mapping, &start, &end);
	*range = (struct code_range){ .start = start,
				      .pages = MIN((end - start) >> CHUNK_PAGE_SHIFT, UINT32_MAX) };
	if (location_index(location, &address)) {
		range->bias = instruction - address;
		range->module = module_id(binding_module(location->binding));
	}
	return true;
}
