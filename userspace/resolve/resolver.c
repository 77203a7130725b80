#include "resolve/resolver.h"

#include <errno.h>

struct resolver *resolver_new(struct worker_pool *pool, const struct resolver_config *config)
{
	struct resolver *resolver = calloc(1, sizeof(*resolver));
	struct symbolizer *symbolizer;

	if (!resolver)
		return NULL;
	symbolizer = &resolver->symbolizer;
	resolver->mode = config->mode;
	interval_queue_init(&resolver->queue, symbolizer, config->frame_pointers_only);
	resolver->modules = module_set_new(pool, &config->modules);
	symbolizer->kernel = kernel_symbols_new(pool, config->modules.cache_dir);
	symbolizer->perf_maps = perf_map_set_new(pool);
	symbolizer->demangler = demangler_new(pool);
	resolver->unwinder = deferred_unwind_new(pool, resolver->modules, &config->listener);
	resolver->aggregator = aggregator_new(&(struct aggregator_parts){
		pool, config->processes, resolver->modules, resolver->unwinder, symbolizer,
		mode_specs[config->mode].source == MODE_FROM_SCHEDULER });
	if (resolver->modules && symbolizer->kernel && symbolizer->perf_maps &&
	    symbolizer->demangler && resolver->unwinder && resolver->aggregator)
		return resolver;
	resolver_free(resolver);
	return NULL;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	interval_queue_free(&resolver->queue);
	aggregator_free(resolver->aggregator);
	deferred_unwind_free(resolver->unwinder);
	demangler_free(resolver->symbolizer.demangler);
	perf_map_set_free(resolver->symbolizer.perf_maps);
	kernel_symbols_free(resolver->symbolizer.kernel);
	module_set_free(resolver->modules);
	free(resolver);
}

int resolver_next_interval(struct resolver *resolver, uint64_t time)
{
	struct interval *closed = NULL;
	int err = aggregator_next_interval(resolver->aggregator, time, &closed);

	if (closed)
		interval_queue_push(&resolver->queue, closed);
	return err;
}

int resolver_take_profile(struct resolver *resolver, struct profile **out)
{
	struct interval *interval = interval_queue_pop(&resolver->queue);
	struct profile *profile = interval ? profile_new(resolver->mode) : NULL;
	int err = interval && !profile ? -ENOMEM : 0;

	if (profile) {
		profile_set_info(profile, &(struct profile_info){ .mode = resolver->mode,
								  .start = interval->wall_start,
								  .duration = interval->end -
									      interval->start });
		err = interval_to_profile(interval, &resolver->symbolizer, profile,
					  &resolver->quality);
		kernel_symbols_forget_before(resolver->symbolizer.kernel, interval->end);
		demangler_trim(resolver->symbolizer.demangler);
	}
	interval_free(interval);
	if (err)
		profile_free(profile);
	*out = err ? NULL : profile;
	return err;
}
