#include "resolve/resolver.h"

#include <errno.h>

struct resolver *resolver_new(struct worker_pool *pool, const struct resolver_config *config)
{
	struct resolver *resolver = calloc(1, sizeof(*resolver));
	struct namer *namer;

	if (!resolver)
		return NULL;
	namer = &resolver->namer;
	resolver->mode = config->mode;
	batch_queue_init(&resolver->queue, namer, config->frame_pointers_only);
	resolver->modules = module_set_new(pool, &config->modules);
	namer->kernel = kernel_symbols_new(pool, config->modules.cache_dir);
	namer->perf_maps = perf_map_set_new(pool);
	namer->demangler = demangler_new(pool);
	resolver->finisher = finisher_new(pool, resolver->modules, &config->listener);
	resolver->intake = intake_new(&(struct intake_parts){
		pool, config->processes, resolver->modules, resolver->finisher, namer,
		mode_specs[config->mode].source == MODE_FROM_SCHEDULER });
	if (resolver->modules && namer->kernel && namer->perf_maps && namer->demangler &&
	    resolver->finisher && resolver->intake)
		return resolver;
	resolver_free(resolver);
	return NULL;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	batch_queue_free(&resolver->queue);
	intake_free(resolver->intake);
	finisher_free(resolver->finisher);
	demangler_free(resolver->namer.demangler);
	perf_map_set_free(resolver->namer.perf_maps);
	kernel_symbols_free(resolver->namer.kernel);
	module_set_free(resolver->modules);
	free(resolver);
}

int resolver_next_interval(struct resolver *resolver, uint64_t time)
{
	struct batch *closed = NULL;
	int err = intake_next_batch(resolver->intake, time, &closed);

	if (closed)
		batch_queue_push(&resolver->queue, closed);
	return err;
}

int resolver_take_profile(struct resolver *resolver, struct profile **out)
{
	struct batch *batch = batch_queue_pop(&resolver->queue);
	struct profile *profile = batch ? profile_new(resolver->mode) : NULL;
	int err = batch && !profile ? -ENOMEM : 0;

	if (profile) {
		profile_set_info(profile,
				 &(struct profile_info){ .mode = resolver->mode,
							 .start = batch->wall_start,
							 .duration = batch->end - batch->start });
		err = batch_to_profile(batch, &resolver->namer, profile, &resolver->tally);
		kernel_symbols_forget_before(resolver->namer.kernel, batch->end);
		demangler_trim(resolver->namer.demangler);
	}
	batch_free(batch);
	if (err)
		profile_free(profile);
	*out = err ? NULL : profile;
	return err;
}
