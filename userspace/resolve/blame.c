#include "resolve/blame.h"

#include "base/clock.h"
#include "base/text.h"

struct culprit blame_process(const struct trace *trace, unsigned int cause, uint64_t value)
{
	const struct runtime_target *target = sampled_process_target(trace->sampled);
	struct culprit culprit = {
		.value = value,
		.cause = cause,
		.pid = target->pid,
		.inner_pid = target->inner_pid,
		.has_stack_flag = sampled_process_jit(trace->sampled) == JIT_TRUSTED_BY_FLAG ||
				  (trace->runtime && trace->runtime->code_size)
	};

	(void)text_format(culprit.name, sizeof(culprit.name), "%s",
			  trace_process(trace)->name ?:
						       sample_labels_text(trace->labels, LABEL_COMM));
	return culprit;
}

void blame_code(struct culprits *culprits, const struct trace *trace,
		const struct location *location, unsigned int cause, uint64_t value)
{
	struct culprit culprit = blame_process(trace, cause, value), *entry;
	const struct backing *backing = location_backing(location);
	const struct module *module = binding_module(location->binding);
	const struct module_failure *failure = module ? module_failure(module) : NULL;
	uint64_t address;

	if (failure ? failure->state != MODULE_NOT_ELF :
		      backing && backing->is_file &&
			      (!module || location_index(location, &address))) {
		culprit.cure = failure ? failure->cure : NULL;
		culprit.pid = culprit.inner_pid = 0;
		(void)text_format(culprit.name, sizeof(culprit.name), "%s", backing->path);
	}
	entry = culprits_add(culprits, &culprit);
	if (!entry->pid || entry->value != value)
		return;
	entry->runtime = backing ? runtime_of_path(backing->path) : NULL;
	if (!entry->runtime)
		entry->runtime = sampled_process_runtime(trace->sampled);
}

void blame_old_map(struct quality *quality, const struct trace *trace, uint64_t written)
{
	uint64_t sampled = clock_wall_at(trace->time);
	uint64_t distance = written > sampled ? written - sampled : sampled - written;
	const struct runtime *runtime;

	if (distance < quality->stale_map.value + SECOND)
		return;
	runtime = sampled_process_runtime(trace->sampled);
	if (runtime && runtime->map_is_snapshot) {
		quality->stale_map = blame_process(trace, 0, distance);
		quality->stale_map.runtime = runtime;
	}
}
