#include "resolve/resolver.h"

#include <errno.h>

#include "resolve/aggregator.h"
#include "resolve/interval_queue.h"

struct resolver {
	enum profile_mode mode;
	struct process_table *processes;
	struct module_set *modules;
	struct binding_set *bindings;
	struct runtime_set *runtimes;
	struct symbolizer symbolizer;
	struct deferred_unwind *unwinder;
	struct aggregator *aggregator;
	struct interval_queue *queue;
	struct quality quality;
};

struct resolver *resolver_new(struct worker_pool *pool, const struct resolver_config *config)
{
	struct module_config modules = { .cache_dir = config->cache_dir, .lines = config->lines };
	struct resolver *resolver = calloc(1, sizeof(*resolver));
	struct symbolizer *symbolizer;

	if (!resolver)
		return NULL;
	symbolizer = &resolver->symbolizer;
	resolver->mode = config->mode;
	resolver->processes = config->processes;
	resolver->modules = module_set_new(pool, &modules);
	resolver->bindings = binding_set_new(resolver->modules, config->processes);
	resolver->runtimes = runtime_set_new(pool);
	symbolizer->kernel = kernel_symbols_new(pool, config->cache_dir);
	symbolizer->demangler = demangler_new(pool);
	resolver->unwinder = deferred_unwind_new(pool, resolver->bindings);
	resolver->aggregator = aggregator_new(&(struct aggregator_parts){
		config->processes, resolver->bindings, resolver->runtimes, resolver->unwinder,
		symbolizer, mode_specs[config->mode].source == MODE_FROM_SCHEDULER });
	resolver->queue =
		interval_queue_new(symbolizer, resolver->unwinder, config->frame_pointers_only);
	if (resolver->modules && resolver->bindings && resolver->runtimes && symbolizer->kernel &&
	    symbolizer->demangler && resolver->unwinder && resolver->aggregator && resolver->queue)
		return resolver;
	resolver_free(resolver);
	return NULL;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	interval_queue_free(resolver->queue);
	aggregator_free(resolver->aggregator);
	deferred_unwind_free(resolver->unwinder);
	demangler_free(resolver->symbolizer.demangler);
	kernel_symbols_free(resolver->symbolizer.kernel);
	runtime_set_free(resolver->runtimes);
	binding_set_free(resolver->bindings);
	module_set_free(resolver->modules);
	free(resolver);
}

void resolver_add_page(struct resolver *resolver, const struct page_record *page)
{
	deferred_unwind_add_page(resolver->unwinder, page);
}

const struct process *resolver_add_stack(struct resolver *resolver,
					 const struct stack_record *record)
{
	return aggregator_add_stack(resolver->aggregator, record);
}

void resolver_add_count(struct resolver *resolver, uint64_t key, const struct count *count)
{
	aggregator_add_count(resolver->aggregator, key, count);
}

void resolver_add_loss(struct resolver *resolver, const struct loss_key *key, uint64_t value)
{
	aggregator_add_loss(resolver->aggregator, key, value);
}

void resolver_note_kernel_code(struct resolver *resolver, uint64_t time, uint64_t start,
			       uint32_t size, const char *name, bool removed)
{
	kernel_symbols_note(resolver->symbolizer.kernel, time, start, size, name, removed);
}

void resolver_note_exit(struct resolver *resolver, const struct process *process)
{
	aggregator_note_exit(resolver->aggregator, process);
}

void resolver_end_drain(struct resolver *resolver)
{
	aggregator_end_drain(resolver->aggregator);
}

void resolver_advance(struct resolver *resolver)
{
	deferred_unwind_advance(resolver->unwinder);
}

bool resolver_take_needed_code(struct resolver *resolver, struct needed_code *code)
{
	const struct walked_frame *frame;

	while ((frame = deferred_unwind_take_walked(resolver->unwinder))) {
		*code = (struct needed_code){ .process = frame->process };
		if (!process_table_is_current(resolver->processes, frame->process) ||
		    !location_code_range(&frame->location, frame->process->space, &code->range))
			continue;
		code->index = location_index(&frame->location, &code->address);
		return true;
	}
	return false;
}

size_t resolver_list_spoiled(struct resolver *resolver, uint64_t *keys, size_t room)
{
	return aggregator_list_spoiled(resolver->aggregator, keys, room);
}

int resolver_next_interval(struct resolver *resolver, uint64_t time)
{
	struct interval *closed = NULL;
	int err = aggregator_next_interval(resolver->aggregator, time, &closed);

	if (closed)
		interval_queue_push(resolver->queue, closed);
	return err;
}

void resolver_set_pace(struct resolver *resolver, enum resolver_pace pace)
{
	interval_queue_set_pace(resolver->queue, pace);
}

uint64_t resolver_deadline(const struct resolver *resolver)
{
	return interval_queue_deadline(resolver->queue);
}

int resolver_take_profile(struct resolver *resolver, struct profile **out)
{
	struct interval *interval = interval_queue_pop(resolver->queue);
	int err;

	*out = NULL;
	if (!interval)
		return 0;
	err = interval_to_profile(interval, &resolver->symbolizer, resolver->mode, out,
				  &resolver->quality);
	kernel_symbols_forget_before(resolver->symbolizer.kernel, interval->end);
	demangler_trim(resolver->symbolizer.demangler);
	interval_free(interval);
	binding_set_sweep(resolver->bindings);
	return err;
}

const struct quality *resolver_quality(const struct resolver *resolver)
{
	return &resolver->quality;
}

struct resolver_counts resolver_counts(const struct resolver *resolver)
{
	struct module_counts files;

	module_set_counts(resolver->modules, &files);
	return (struct resolver_counts){ aggregator_lost(resolver->aggregator), files.indexed,
					 files.from_cache, files.held, files.held_bytes };
}
