#include "resolve/interval_profile.h"

#include <errno.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "profile/idle_threads.h"
#include "profile/wait_kind.h"
#include "resolve/blame.h"
#include "resolve/interleave.h"
#include "resolve/kernel_stack.h"
#include "resolve/lock_object.h"

/* What decides a frame's name. Kernel frames have neither a process nor a binding. */
struct site_key {
	const struct sampled_process *sampled;
	const struct binding *binding;
	uint64_t frame, is_call;
	const char *kernel_name; /* as a module or a BPF program may take another's address */
};

/* A distinct frame, named. */
struct site {
	const struct trace *trace; /* one that has it */
	const struct location *location; /* in that trace */
	size_t first; /* in builder.site_frames */
	uint32_t count;
	enum unnamed_cause cause;
	struct native_role role;
	uint64_t written_at;
	uint64_t value;
};

struct builder {
	const struct interval *interval;
	const struct symbolizer *symbolizer;
	struct profile *profile;
	struct quality *quality;
	const struct resolver_config *config;
	const struct mode_spec *mode;
	ARRAY(struct sample) samples;
	struct intern keys; /* a key's id is its site's place */
	struct lock_objects locks;
	ARRAY(struct site) sites;
	struct interleaver interleaver;
	ARRAY(uint32_t) site_frames, trace_sites, stack;
};

/* The kernel's code as it was when the trace was sent; a long wait's, as the interval began. */
static uint64_t kernel_time(const struct interval *interval, const struct trace *trace)
{
	return MAX(trace->time, interval->start);
}

static struct site_key site_key(const struct interval *interval,
				const struct symbolizer *symbolizer, const struct trace *trace,
				size_t depth)
{
	const struct location *location = &trace->frames.items[depth];
	struct site_key key = { .frame = location->frame };
	struct kernel_symbol symbol;

	if (depth >= trace->kernel_depth) {
		key.sampled = trace->sampled;
		key.binding = location->binding;
		key.frame = key.frame & FRAME_RUN ? FRAME_RUN : key.frame;
		return key;
	}
	key.is_call = depth > 0;
	if (kernel_symbols_find(symbolizer->kernel, key.frame - key.is_call,
				kernel_time(interval, trace), &symbol))
		key.kernel_name = symbol.name;
	return key;
}

void interval_request_names(const struct interval *interval, const struct symbolizer *symbolizer)
{
	struct intern seen = { 0 };
	uint32_t id;

	array_for_each(entry, &interval->entries) {
		const struct trace *trace = entry->trace;

		/* They were asked for as they came, but that job may have failed. */
		symbolizer_prepare_kernel(symbolizer, trace, kernel_time(interval, trace));
		for (size_t depth = trace->kernel_depth; depth < trace->frames.count; depth++) {
			struct site_key key = site_key(interval, symbolizer, trace, depth);

			if (intern_add(&seen, &key, sizeof(key), &id) &&
			    symbolizer_prepare_user(symbolizer, &trace->frames.items[depth]))
				sampled_process_want_names(trace->sampled, interval->serial);
		}
		lock_object_prepare(symbolizer, trace);
		pod_names_want(symbolizer->pods, sample_labels_text(trace->labels, LABEL_POD),
			       sample_labels_text(trace->labels, LABEL_CONTAINER));
	}
	intern_free(&seen);
	demangler_flush(symbolizer->demangler);
}

bool interval_has_names(const struct interval *interval, const struct symbolizer *symbolizer)
{
	if (kernel_symbols_is_busy(symbolizer->kernel) ||
	    demangler_is_busy(symbolizer->demangler) || symbolizer->pods->is_busy)
		return false;
	/* Names are fetched in this order, so a busy process is soonest found from the end. */
	for (size_t i = interval->entries.count; i-- > 0;)
		if (sampled_process_names(interval->entries.items[i].trace->sampled).is_busy)
			return false;
	return true;
}

static struct site *find_site(struct builder *builder, const struct trace *trace, size_t depth)
{
	struct site_key key = site_key(builder->interval, builder->symbolizer, trace, depth);
	struct site site = { .trace = trace,
			     .location = &trace->frames.items[depth],
			     .first = builder->site_frames.count };
	struct named_frames named;
	uint32_t id;
	int added = intern_add(&builder->keys, &key, sizeof(key), &id);

	if (added <= 0)
		return added ? NULL : &builder->sites.items[id];
	if (key.sampled)
		symbolizer_name_user(builder->symbolizer, builder->profile, trace,
				     &trace->frames.items[depth], &named);
	else
		symbolizer_name_kernel(builder->symbolizer, builder->profile, key.frame,
				       key.is_call, kernel_time(builder->interval, trace), &named);
	site.count = named.count;
	site.cause = named.cause;
	site.role = named.role;
	site.written_at = named.written_at;
	for (uint32_t i = 0; i < named.count; i++)
		if (array_push(&builder->site_frames, named.ids[i]))
			return NULL;
	return array_push(&builder->sites, site) ? NULL : &builder->sites.items[id];
}

/* Finds the site of each frame from `first` on, and the frames of the trace's interpreter. */
static int find_sites(struct builder *builder, const struct trace *trace, size_t first,
		      uint64_t value)
{
	struct interleaver *interleaver = &builder->interleaver;
	uint64_t written_at = 0;

	if (array_reserve(&builder->trace_sites, trace->frames.count) ||
	    array_reserve(&interleaver->roles, trace->frames.count))
		return -ENOMEM;
	interleaver->roles.count = trace->frames.count;
	for (size_t depth = 0; depth < first; depth++)
		interleaver->roles.items[depth] = (struct native_role){ 0 };
	for (size_t depth = first; depth < trace->frames.count; depth++) {
		struct site *site = find_site(builder, trace, depth);

		if (!site)
			return -ENOMEM;
		builder->trace_sites.items[depth] = site - builder->sites.items;
		interleaver->roles.items[depth] = site->role;
		written_at = site->written_at ?: written_at;
	}
	if (written_at)
		blame_old_map(builder->quality, trace, written_at);
	return interleave(interleaver, trace, value);
}

/* Pushes the interpreter's frames that a native frame calls, from `*next` on. */
static int push_insertions(struct builder *builder, size_t depth, size_t *next)
{
	const struct interleaver *interleaver = &builder->interleaver;
	int err = 0;

	for (; !err && *next < interleaver->insertions.count &&
	       interleaver->insertions.items[*next].depth == depth;
	     ++*next)
		err = array_push(&builder->stack, interleaver->insertions.items[*next].frame);
	return err;
}

static size_t first_depth(const struct builder *builder, const struct trace *trace)
{
	return builder->config->user_only ?
		       trace->kernel_depth :
		       kernel_stack_tracepoint_depth(builder->symbolizer, trace,
						     kernel_time(builder->interval, trace));
}

/* Adds the trace's frames to builder->stack. Those with no value are left out of the figures. */
static int collect_frames(struct builder *builder, const struct trace *trace, uint64_t value)
{
	size_t first = first_depth(builder, trace), next = 0;
	int err = find_sites(builder, trace, first, value);

	for (size_t depth = first; !err && depth < trace->frames.count; depth++) {
		struct site *site = &builder->sites.items[builder->trace_sites.items[depth]];

		if (!site->count || builder->interleaver.roles.items[depth].is_replaced) {
			err = push_insertions(builder, depth, &next);
			continue;
		}
		site->value += value;
		for (size_t i = 0; !err && i < site->count; i++) {
			/* What is inlined into an interpreter's loop works for the function. */
			if (i == site->count - 1)
				err = push_insertions(builder, depth, &next);
			err = err   ?:
				      array_push(&builder->stack,
						 builder->site_frames.items[site->first + i]);
		}
	}
	err = err ?: push_insertions(builder, trace->frames.count, &next);
	if (err || trace->end == STACK_COMPLETE || trace->end == STACK_ABSENT)
		return err;
	if (value)
		blame_code(&builder->quality->truncators, trace, trace_last(trace), trace->end,
			   value);
	if (trace->end == STACK_VIRTUAL_THREAD)
		err = array_push(&builder->stack,
				 profile_add_marker(builder->profile, PROFILE_VIRTUAL_THREAD));
	if (err)
		return err;
	return array_push(&builder->stack, profile_add_marker(builder->profile, PROFILE_TRUNCATED));
}

static void count_end(const struct builder *builder, const struct trace *trace, uint64_t value)
{
	enum runtime_fault fault = builder->interleaver.fault;
	struct quality *quality = builder->quality;
	struct culprit culprit;

	quality->total += value;
	quality->ends[fault == RUNTIME_TOO_DEEP && trace->end == STACK_COMPLETE ? STACK_TOO_DEEP :
										  trace->end] +=
		value;
	if (fault == RUNTIME_NO_FAULT || fault == RUNTIME_TOO_DEEP)
		return;
	quality->runtime_faults[fault] += value;
	culprit = blame_process(trace, fault, value);
	culprit.runtime = builder->interleaver.runtime;
	culprits_add(&quality->interpreters, &culprit);
}

/* Adds the stack that has ended a wait, and [woken by]. The task that an interrupt hit is not it.
 */
static int collect_waker(struct builder *builder, const struct trace *waker)
{
	char marker[sizeof(PROFILE_WOKEN_BY_INTERRUPT) + COMM_SIZE] = PROFILE_WOKEN_BY_INTERRUPT;
	size_t interrupt;
	int err = 0;

	if (!kernel_stack_interrupt_depth(builder->symbolizer, waker,
					  kernel_time(builder->interval, waker), &interrupt))
		return 0;
	for (size_t depth = first_depth(builder, waker); !err && depth < interrupt; depth++) {
		const struct site *site = find_site(builder, waker, depth);

		err = site ? array_push(&builder->stack, builder->site_frames.items[site->first]) :
			     -ENOMEM;
	}
	if (!interrupt) {
		(void)text_format(marker, sizeof(marker), PROFILE_WOKEN_PREFIX "%s]",
				  sample_labels_text(waker->labels, LABEL_COMM));
		err = collect_frames(builder, waker, 0);
	}
	return err ?: array_push(&builder->stack, profile_add_marker(builder->profile, marker));
}

static uint64_t scale(const struct builder *builder, uint64_t value)
{
	return (value + builder->mode->scale / 2) / builder->mode->scale;
}

static bool is_of_mode(const struct builder *builder, const struct trace *trace)
{
	if (builder->mode->source == MODE_FROM_TIMER)
		return !(trace->flags & STACK_WAIT);
	return trace->flags & (builder->mode->locks_only ? STACK_LOCK : STACK_WAIT);
}

/* `trace` is NULL for a loss. */
static uint32_t add_labels(const struct builder *builder, const struct sample_labels *labels,
			   const struct sampled_process *sampled, const struct trace *trace)
{
	const char *comm = sample_labels_text(labels, LABEL_COMM);
	const char *later[LABEL_COUNT] = {
		[LABEL_PROCESS] = sampled ? sampled_process_get(sampled)->name : NULL,
		[LABEL_POD] = pod_names_find(builder->symbolizer->pods,
					     sample_labels_text(labels, LABEL_POD)),
		[LABEL_CONTAINER_NAME] = pod_names_find_container(
			builder->symbolizer->pods, sample_labels_text(labels, LABEL_CONTAINER)),
	};
	char family[COMM_SIZE + 1];

	/* The kernel's threads, such as kworker/3:1, come and go. */
	if (!later[LABEL_PROCESS] && trace && !(trace->flags & STACK_IN_PROGRAM) &&
	    !text_format(family, sizeof(family), "%.*s", (int)strcspn(comm, "/"), comm))
		later[LABEL_PROCESS] = family;
	/* In lock mode, the [lock] frame tells it. */
	if (trace && !builder->mode->locks_only)
		later[LABEL_WAIT] = trace->flags & STACK_ON_SOCKET ? WAIT_LABEL_SOCKET :
								     lock_object_hidden_kind(trace);
	return sample_labels_add(labels, later, builder->profile);
}

static int add_entry(struct builder *builder, const struct interval_entry *entry)
{
	const struct trace *trace = entry->trace;
	struct profile *profile = builder->profile;
	struct sample sample = { .value = scale(builder, entry->count.value),
				 .waits = entry->count.waits };
	size_t leaf;
	int err;

	if (!sample.value || !is_of_mode(builder, trace))
		return 0;
	builder->stack.count = 0;
	err = entry->waker ? collect_waker(builder, entry->waker) : 0;
	leaf = builder->stack.count;
	if (builder->mode->locks_only)
		err = err ?: array_push(&builder->stack, 0);
	else if (trace->flags & STACK_RUNNABLE)
		err = err   ?:
			      array_push(&builder->stack,
					 profile_add_marker(profile, PROFILE_RUNNABLE));
	err = err ?: collect_frames(builder, trace, sample.value);
	if (err)
		return err;
	if (builder->mode->locks_only)
		builder->stack.items[leaf] = lock_objects_add_frame(
			&builder->locks, profile, trace, builder->stack.items + leaf + 1,
			builder->stack.count - leaf - 1);
	sample.stack = profile_add_stack(profile, builder->stack.items, builder->stack.count);
	sample.labels = add_labels(builder, trace->labels, trace->sampled, trace);
	count_end(builder, trace, sample.value);
	return profile_error(profile) ?: array_push(&builder->samples, sample);
}

static int add_entries(struct builder *builder)
{
	int err = 0;

	array_for_each(entry, &builder->interval->entries)
		err = err ?: add_entry(builder, entry);
	if (!err && builder->mode->is_time && builder->config->merges_idle_threads)
		idle_threads_merge(builder->profile, builder->samples.items,
				   builder->samples.count);
	array_for_each(sample, &builder->samples)
		profile_add_sample(builder->profile, sample);
	return err ?: profile_error(builder->profile);
}

/* Where both modes of waiting are on, a lost wait may have been for a lock, so both get it. */
static int add_loss(struct builder *builder, const struct interval_loss *loss)
{
	struct task_facts task = { .pid = loss->pid };
	struct sample sample = { .value = scale(builder, loss->value) };
	struct sample_labels *labels;
	uint32_t frame;

	if (!sample.value || loss->is_wait != builder->mode->is_time)
		return 0;
	memcpy(task.comm, loss->comm, COMM_SIZE);
	labels = sample_labels_new(&task, loss->sampled);
	if (!labels)
		return -ENOMEM;
	frame = profile_add_marker(builder->profile, PROFILE_LOST);
	sample.stack = profile_add_stack(builder->profile, &frame, 1);
	sample.labels = add_labels(builder, labels, loss->sampled, NULL);
	free(labels);
	profile_add_sample(builder->profile, &sample);
	builder->quality->total += sample.value;
	builder->quality->lost[loss->cause] += sample.value;
	return profile_error(builder->profile);
}

static void count_sites(const struct builder *builder)
{
	for (uint32_t id = 0; id < builder->sites.count; id++) {
		const struct site_key *key = intern_data(&builder->keys, id);
		const struct site *site = &builder->sites.items[id];

		builder->quality->frames[site->cause] += site->value;
		if (site->value && site->cause && key->sampled)
			blame_code(&builder->quality->unnamed, site->trace, site->location,
				   site->cause, site->value);
	}
}

int interval_to_profile(const struct interval *interval, const struct symbolizer *symbolizer,
			const struct resolver_config *config, enum profile_mode mode,
			struct profile **profile, struct quality *quality)
{
	struct builder builder = { interval, symbolizer, profile_new(mode),
				   quality,  config,	 .mode = &mode_specs[mode] };
	struct profile_info info = { .mode = mode,
				     .start = interval->wall_start,
				     .duration = interval->end - interval->start };
	int err;

	if (!builder.profile)
		return -ENOMEM;
	profile_set_info(builder.profile, &info);
	builder.interleaver =
		(struct interleaver){ builder.profile, quality, .symbolizer = symbolizer };
	err = lock_objects_init(&builder.locks, symbolizer, interval) ?: add_entries(&builder);
	array_for_each(loss, &interval->losses)
		err = err ?: add_loss(&builder, loss);
	for (struct interval_loss loss = { .is_wait = builder.mode->is_time };
	     !err && loss.cause < LOSS_COUNT; loss.cause++) {
		loss.value = interval->nameless_losses[loss.is_wait][loss.cause];
		err = add_loss(&builder, &loss);
	}
	count_sites(&builder);
	lock_objects_free(&builder.locks);
	intern_free(&builder.keys);
	array_free(&builder.samples);
	array_free(&builder.sites);
	array_free(&builder.site_frames);
	array_free(&builder.trace_sites);
	array_free(&builder.stack);
	interleaver_free(&builder.interleaver);
	if (err)
		profile_free(builder.profile);
	else
		*profile = builder.profile;
	return err;
}
