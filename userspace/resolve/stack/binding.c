#include "resolve/stack/binding.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/table.h"
#include "resolve/module/copied_text.h"

/* Asking is cheap: the modules and the devices have longer pauses of their own. */
#define RETRY_PAUSE SECOND

/* For this long after an exec, its first files are opened before a stack needs them. */
#define SHORT_LIFE SECOND
#define MAX_EARLY_FILES 24

/* How often a file that keeps being written to is looked at. */
#define REWRITE_PAUSE (250 * MILLISECOND)

struct binding_set {
	struct module_set *modules;
	struct process_table *processes;
	struct table bindings; /* by the address of their backing */
};

struct binding {
	struct binding_set *set;
	struct backing *backing;
	struct module *module;
	uint64_t retry_at; /* not 0 after a failure that may pass */
	unsigned int references; /* with none, it stays for as long as its backing is mapped */
	bool is_searching;
	pid_t pid, tid, parent; /* of the last search, whose process may be gone before it ends */
};

struct binding_set *binding_set_new(struct module_set *modules, struct process_table *processes)
{
	struct binding_set *set = malloc(sizeof(*set));

	if (set)
		*set = (struct binding_set){ .modules = modules, .processes = processes };
	return set;
}

static void destroy(struct binding *binding)
{
	module_drop(binding->module);
	backing_drop(binding->backing);
	free(binding);
}

void binding_set_free(struct binding_set *set)
{
	if (!set)
		return;
	table_for_each(slot, &set->bindings)
		destroy(slot->value);
	table_free(&set->bindings);
	free(set);
}

static bool destroy_if_unused(void *value, void *context __attribute__((unused)))
{
	struct binding *binding = value;

	if (binding->references || binding->is_searching || binding->backing->references > 1)
		return false;
	destroy(binding);
	return true;
}

void binding_set_sweep(struct binding_set *set)
{
	table_remove_if(&set->bindings, destroy_if_unused, NULL);
}

static void end_search(struct binding *binding, bool may_pass)
{
	binding->is_searching = false;
	binding->retry_at = may_pass ? clock_monotonic() + RETRY_PAUSE : 0;
}

static void take_module(void *context, struct module *module)
{
	const struct module_failure *failure = module ? module_failure(module) : NULL;
	struct binding *binding = context;

	module_drop(binding->module);
	binding->module = module;
	end_search(binding, !module || (failure && failure->retry != MODULE_RETRY_NEVER));
}

static void find_module(struct binding *binding)
{
	const struct backing *backing = binding->backing;
	struct module_source source =
		module_source_of(backing->original ? &backing->original->entry : &backing->entry,
				 backing->time, binding->tid);

	source.parent = binding->parent;
	module_set_find(binding->set->modules, &source, take_module, binding);
}

static void take_original(void *context, int err, const struct map_entry *file, uint64_t bias)
{
	struct binding *binding = context;
	struct backing *backing = binding->backing;

	if (!err)
		err = backing_set_original(backing, file, bias);
	backing_note_comparison(backing, !err || err == -EILSEQ);
	if (backing->is_file && !backing->may_be_copy)
		find_module(binding);
	else
		end_search(binding, backing->may_be_copy && err != -ESRCH);
}

/* Whether its file was written to since it was mapped. Only a new backing can have names then. */
static bool is_rewritten(const struct binding *binding)
{
	const struct module_failure *failure =
		binding_module(binding) ? module_failure(binding->module) : NULL;

	return failure && failure->err == -ESTALE;
}

static bool is_worth_finding(const struct binding *binding, const struct process *process)
{
	if (binding->is_searching || is_rewritten(binding) ||
	    !(binding->backing->is_file || binding->backing->may_be_copy))
		return false;
	if (binding->retry_at)
		return clock_monotonic() >= binding->retry_at ||
		       (binding->module && module_index(binding->module));
	/* Forks share a backing, and one that lives may reach a file that a dead one could not. */
	return binding->pid != process->pid &&
	       (!binding->module || module_state(binding->module) == MODULE_GONE);
}

struct binding *binding_get(struct binding_set *set, struct backing *backing,
			    const struct process *process)
{
	struct binding *binding = table_get(&set->bindings, (uintptr_t)backing);

	backing_note_sample(backing);
	if (!binding) {
		binding = malloc(sizeof(*binding));
		if (!binding || table_put(&set->bindings, (uintptr_t)backing, binding)) {
			free(binding);
			return NULL;
		}
		*binding = (struct binding){ .set = set, .backing = backing_hold(backing) };
	}
	if (is_worth_finding(binding, process)) {
		binding->is_searching = true;
		binding->pid = process->pid;
		binding->tid = process->tid;
		binding->parent = process->parent;
		if (backing->may_be_copy)
			copied_text_find(set->modules, binding->tid, &backing->entry, take_original,
					 binding);
		else
			find_module(binding);
	}
	return binding_hold(binding);
}

/* A mapping shows its file as that is now, so samples from now on get a backing of their own. */
const struct mapping *binding_set_find_mapping(struct binding_set *set, struct process *process,
					       uint64_t address, uint64_t time)
{
	const struct mapping *mapping = address_space_find(process->space, address, time);
	struct process_event anew = { .type = PROCESS_MAPPED, .pid = process->pid, .time = time };

	if (!mapping || !is_rewritten(table_get(&set->bindings, (uintptr_t)mapping->backing)) ||
	    time < mapping->backing->time + REWRITE_PAUSE ||
	    !process_table_is_current(set->processes, process))
		return mapping;
	anew.entry = mapping->backing->entry;
	anew.entry.offset += mapping->start - anew.entry.start;
	anew.entry.start = mapping->start;
	anew.entry.end = mapping->end;
	process_table_apply(set->processes, &anew);
	return address_space_find(process->space, address, time);
}

/* The backing that was mapped first after a time, or NULL. */
static struct backing *mapped_after(const struct address_space *space, uint64_t time)
{
	size_t count;
	const struct mapping *mappings = address_space_mappings(space, &count);
	struct backing *first = NULL;

	for (size_t i = 0; i < count; i++)
		if (mappings[i].backing->time > time &&
		    (!first || mappings[i].backing->time < first->time))
			first = mappings[i].backing;
	return first;
}

/*
 * A walk may get to a file only when a short program and its mount are gone. So this opens the
 * program, which the kernel maps first and nearly every stack leads to. If that lies on another
 * device than the loader, which comes second, it also opens the libraries that lie with it.
 */
void binding_set_open_program(struct binding_set *set, const struct process *process, uint64_t time)
{
	bool is_young = process->exec_time && time < process->exec_time + SHORT_LIFE;
	struct backing *program =
		is_young ? mapped_after(process->space, process->exec_time - 1) : NULL;
	struct backing *next = program ? mapped_after(process->space, program->time) : NULL;
	bool is_on_volume =
		next && next->entry.inode && next->entry.device != program->entry.device;

	if (program)
		binding_drop(binding_get(set, program, process));
	for (int i = 0; is_on_volume && next && i < MAX_EARLY_FILES; i++) {
		if (next->entry.device == program->entry.device)
			binding_drop(binding_get(set, next, process));
		next = mapped_after(process->space, next->time);
	}
}

struct binding *binding_hold(struct binding *binding)
{
	if (binding)
		binding->references++;
	return binding;
}

void binding_drop(struct binding *binding)
{
	if (binding)
		binding->references--;
}

const struct backing *binding_backing(const struct binding *binding)
{
	return binding ? binding->backing : NULL;
}

struct module *binding_module(const struct binding *binding)
{
	return binding ? binding->module : NULL;
}

bool binding_is_settled(const struct binding *binding)
{
	return !binding || !binding->is_searching;
}

bool binding_may_improve(const struct binding *binding)
{
	return binding && binding->retry_at;
}
