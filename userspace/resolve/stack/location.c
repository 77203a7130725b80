#include "resolve/stack/location.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "bpf/records.h"
#include "resolve/module/copied_text.h"

/* Asking is cheap: the modules and the devices have longer pauses of their own. */
#define RETRY_PAUSE SECOND

uint64_t location_address(const struct location *location)
{
	return location->frame & ~FRAME_EXACT;
}

uint64_t location_instruction(const struct location *location)
{
	return location_address(location) - !(location->frame & FRAME_EXACT);
}

static void end_search(struct backing *backing, bool may_pass)
{
	backing->finding_module = false;
	backing->retry_at = may_pass ? clock_monotonic() + RETRY_PAUSE : 0;
	backing_drop(backing);
}

static void take_module(void *context, struct module *module)
{
	const struct module_failure *failure = module ? module_failure(module) : NULL;
	struct backing *backing = context;

	if (backing->module)
		module_drop(backing->module);
	backing->module = module;
	backing->drop_module = module_drop;
	end_search(backing, !module || (failure && failure->retry != MODULE_RETRY_NEVER));
}

/* What a search needs of a process that may be gone before it ends. */
struct search {
	struct backing *backing;
	struct module_set *modules;
	pid_t tid, parent;
};

static void find_module(const struct search *search)
{
	struct backing *backing = search->backing;
	struct module_source source =
		module_source_of(backing->original ? &backing->original->entry : &backing->entry,
				 backing->time, search->tid);

	source.parent = search->parent;
	module_set_find(search->modules, &source, take_module, backing);
}

static void take_original(void *context, int err, const struct map_entry *file, uint64_t bias)
{
	struct search *search = context;
	struct backing *backing = search->backing;

	if (!err)
		err = backing_set_original(backing, file, bias);
	backing->may_be_copy = err && err != -EILSEQ;
	if (backing->is_file && !backing->may_be_copy)
		find_module(search);
	else
		end_search(backing, backing->may_be_copy && err != -ESRCH);
	free(search);
}

static bool is_worth_finding(const struct location *location, const struct process *process)
{
	const struct backing *backing = location->backing;

	if (backing->finding_module || location_is_rewritten(location) ||
	    !(backing->is_file || backing->may_be_copy))
		return false;
	if (backing->retry_at)
		return clock_monotonic() >= backing->retry_at ||
		       (backing->module && module_index(backing->module));
	/* Forks share a backing, and one that lives may reach a file that one that was gone could
	 * not. */
	return backing->found_through != process->pid &&
	       (!backing->module || module_state(backing->module) == MODULE_GONE);
}

void location_bind(const struct location *location, struct module_set *modules,
		   const struct process *process)
{
	struct backing *backing = location->backing;
	struct search search = { backing, modules, process->tid, process->parent }, *kept;

	if (!backing)
		return;
	backing->sampled = true;
	if (!is_worth_finding(location, process))
		return;
	backing_hold(backing)->finding_module = true;
	backing->found_through = process->pid;
	if (!backing->may_be_copy) {
		find_module(&search);
		return;
	}
	kept = malloc(sizeof(*kept));
	if (!kept) {
		end_search(backing, true);
		return;
	}
	*kept = search;
	copied_text_find(modules, search.tid, &backing->entry, take_original, kept);
}

bool location_may_improve(const struct location *location)
{
	return location->backing && location->backing->retry_at;
}

bool location_is_rewritten(const struct location *location)
{
	const struct backing *backing = location->backing;
	const struct module_failure *failure =
		backing && backing->module ? module_failure(backing->module) : NULL;

	return failure && failure->err == -ESTALE;
}

bool location_is_bound(const struct location *location)
{
	return !location->backing || !location->backing->finding_module;
}

uint64_t location_file_offset(const struct location *location)
{
	const struct map_entry *entry = &location->backing->entry;

	if (location->backing->original)
		return location_instruction(location) - location->backing->original->bias;
	return location_instruction(location) - entry->start + entry->offset;
}

const struct index *location_index(const struct location *location, uint64_t *address)
{
	const struct backing *backing = location->backing;
	const struct index *index =
		backing && backing->module ? module_index(backing->module) : NULL;

	if (!index)
		return NULL;
	*address = location_file_offset(location);
	return backing->original || index_address_of(index, *address, address) ? index : NULL;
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
