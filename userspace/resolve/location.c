#include "resolve/location.h"

#include "bpf/records.h"

uint64_t location_address(const struct location *location)
{
	return location->frame & ~FRAME_EXACT;
}

uint64_t location_instruction(const struct location *location)
{
	return location_address(location) - !(location->frame & FRAME_EXACT);
}

static void take_module(void *context, struct module *module)
{
	struct backing *backing = context;

	if (backing->module)
		module_drop(backing->module);
	backing->module = module;
	backing->drop_module = module_drop;
	backing->finding_module = false;
	backing_drop(backing);
}

/* Forks share a backing, and one that lives may reach a file that one that was gone could not. */
static bool is_worth_finding(const struct backing *backing, const struct process *process)
{
	if (!backing->is_file || backing->finding_module)
		return false;
	return !backing->module || (module_state(backing->module) == MODULE_GONE &&
				    backing->found_through != process->pid);
}

void location_bind(const struct location *location, struct module_set *modules,
		   const struct process *process)
{
	struct backing *backing = location->backing;
	struct module_source source;

	if (!backing)
		return;
	backing->sampled = true;
	if (!is_worth_finding(backing, process))
		return;
	source = (struct module_source){ .path = backing->path,
					 .device = backing->entry.device,
					 .inode = backing->entry.inode,
					 .inode_generation = backing->entry.inode_generation,
					 .start = backing->entry.start,
					 .end = backing->entry.end,
					 .time = backing->time,
					 .tid = process->tid,
					 .parent = process->parent };
	backing->finding_module = true;
	backing->found_through = process->pid;
	module_set_find(modules, &source, take_module, backing_hold(backing));
}

bool location_is_bound(const struct location *location)
{
	return !location->backing || !location->backing->finding_module;
}

uint64_t location_file_offset(const struct location *location)
{
	const struct map_entry *entry = &location->backing->entry;

	return location_instruction(location) - entry->start + entry->offset;
}

const struct index *location_index(const struct location *location, uint64_t *address)
{
	const struct backing *backing = location->backing;
	const struct index *index =
		backing && backing->module ? module_index(backing->module) : NULL;

	return index && index_address_of(index, location_file_offset(location), address) ? index :
											   NULL;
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
