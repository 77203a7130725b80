#include "resolve/resolver_private.h"

struct resolver *resolver_new(struct worker_pool *pool, const struct resolver_config *config)
{
	struct module_config modules = { .cache_dir = config->cache_dir,
					 .lines = config->lines,
					 .debuginfod = config->debuginfod };
	struct resolver *resolver = calloc(1, sizeof(*resolver));

	if (!resolver)
		return NULL;
	resolver->config = *config;
	STAILQ_INIT(&resolver->queue.intervals);
	resolver->modules = module_set_new(pool, &modules);
	resolver->bindings = binding_set_new(resolver->modules, config->processes);
	resolver->symbolizer.kernel = kernel_symbols_new(pool, config->cache_dir);
	resolver->symbolizer.demangler = demangler_new(pool);
	resolver->symbolizer.interpreters = interpreter_set_new(pool, config->runtimes);
	resolver->symbolizer.runtimes = config->runtimes;
	resolver->pods.pool = pool;
	resolver->symbolizer.pods = &resolver->pods;
	resolver->symbolizer.lines = config->lines;
	resolver->runtime_frames =
		runtime_frames_new(pool, resolver->symbolizer.interpreters, config->lines);
	resolver->unwinder = deferred_unwind_new(pool, resolver->bindings);
	if (resolver->modules && resolver->bindings && resolver->symbolizer.kernel &&
	    resolver->symbolizer.demangler && resolver->unwinder &&
	    resolver->symbolizer.interpreters && resolver->runtime_frames &&
	    !runtime_set_open(&resolver->runtimes, pool))
		return resolver;
	resolver_free(resolver);
	return NULL;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	interval_queue_free(&resolver->queue);
	aggregator_free(&resolver->aggregator);
	deferred_unwind_free(resolver->unwinder);
	runtime_frames_free(resolver->runtime_frames);
	interpreter_set_free(resolver->symbolizer.interpreters);
	demangler_free(resolver->symbolizer.demangler);
	kernel_symbols_free(resolver->symbolizer.kernel);
	pod_names_free(&resolver->pods);
	runtime_set_close(&resolver->runtimes);
	binding_set_free(resolver->bindings);
	module_set_free(resolver->modules);
	free(resolver);
}

void resolver_add_page(struct resolver *resolver, const struct page_record *page)
{
	deferred_unwind_add_page(resolver->unwinder, page);
}

void resolver_add_runtime_record(struct resolver *resolver, const void *record, size_t size)
{
	runtime_frames_add_record(resolver->runtime_frames, record, size);
}

static void examine(void *interpreters, void *process, uint64_t time __attribute__((unused)))
{
	interpreter_set_examine(interpreters, process, 0, 0, false);
}

void resolver_expect(struct resolver *resolver, struct process *process)
{
	struct process_waiter waiter = { examine, resolver->symbolizer.interpreters, process, 0 };

	/* With no memory for that, its first sample brings it up. */
	(void)process_table_await(process, &waiter);
}

bool resolver_is_examining(const struct resolver *resolver, const struct process *process)
{
	return interpreter_set_is_examining(resolver->symbolizer.interpreters, process);
}

void resolver_note_kernel_code(struct resolver *resolver, uint64_t time, uint64_t start,
			       uint32_t size, const char *name, bool removed)
{
	kernel_symbols_note(resolver->symbolizer.kernel, time, start, size, name, removed);
}

void resolver_end_round(struct resolver *resolver)
{
	if (runtime_frames_advance(resolver->runtime_frames))
		deferred_unwind_advance(resolver->unwinder);
}

void resolver_advance(struct resolver *resolver)
{
	runtime_frames_advance(resolver->runtime_frames);
	deferred_unwind_advance(resolver->unwinder);
}

bool resolver_take_runtime_table(struct resolver *resolver, uint64_t *key,
				 const struct runtime_table **table)
{
	return interpreter_set_take_change(resolver->symbolizer.interpreters, key, table);
}

bool resolver_take_needed_code(struct resolver *resolver, struct needed_code *code)
{
	const struct walked_frame *frame;

	while ((frame = deferred_unwind_take_walked(resolver->unwinder))) {
		*code = (struct needed_code){ .process = frame->process };
		if (!process_table_is_current(resolver->config.processes, frame->process) ||
		    !location_code_range(&frame->location, frame->process->space, &code->range))
			continue;
		code->index = location_index(&frame->location, &code->address);
		return true;
	}
	return false;
}

const struct quality *resolver_quality(const struct resolver *resolver, enum profile_mode mode)
{
	return &resolver->queue.quality[mode];
}

struct resolver_counts resolver_counts(const struct resolver *resolver)
{
	struct module_counts files;

	module_set_counts(resolver->modules, &files);
	return (struct resolver_counts){ resolver->aggregator.lost, files.indexed, files.from_cache,
					 files.held, files.held_bytes };
}
