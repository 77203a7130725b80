#include "agent/collector.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "agent/summary.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/shortage.h"
#include "base/text.h"
#include "kernel/preflight_reach.h"

/* Word of replaced code that comes later than this puts the counts since in doubt. */
#define LATE (500 * MILLISECOND)

#define FORKS_BETWEEN_SWEEPS 4096

/* Each spoiled stack that is asked for again puts off the next request by this much. */
#define RESEND_PAUSE MILLISECOND

static int out_of_memory(void)
{
	return log_error(-ENOMEM, "out of memory: give cprof more, or a shorter --interval");
}

static bool times_waits(const struct collector *collector)
{
	return mode_set_uses(collector->modes, MODE_FROM_SCHEDULER);
}

static void on_code_replaced(void *context, struct process *process, uint64_t time)
{
	struct collector *collector = context;
	uint32_t generation = unwind_maps_renew_process(collector->unwind_maps, process->pid);
	uint64_t now = clock_monotonic();

	process_retire_generation(process, generation, time != NEVER && now > time + LATE);
	if (time != NEVER)
		pacing_note_replaced_code(&collector->pacing, now);
}

static void on_leader_exited(void *context, const struct process *process)
{
	resolver_note_exit(((struct collector *)context)->resolver, process);
}

static void on_process_ended(void *context, const struct process *process)
{
	struct collector *collector = context;

	unwind_maps_remove_process(collector->unwind_maps, process->pid);
	resolver_note_exit(collector->resolver, process);
}

/* Gives BPF the tables of interpreters, and the rows that walks in user space have needed. */
static void upload_code(struct collector *collector)
{
	const struct runtime_table *table;
	struct needed_code code;
	uint64_t key;

	while (resolver_take_runtime_table(collector->resolver, &key, &table))
		sampler_set_runtime(collector->sampler, key, table);
	while (resolver_take_needed_code(collector->resolver, &code))
		unwind_maps_add_code(collector->unwind_maps, code.process, &code.range, code.index,
				     code.address);
	unwind_maps_flush(collector->unwind_maps);
}

/* The size of the stack record at `data` with all that follows it, or 0 if it is cut short. */
static size_t record_size(const void *data, size_t size)
{
	size_t whole = size < sizeof(struct stack_record) ? SIZE_MAX : stack_record_size(data);

	return whole <= size ? whole : 0;
}

static void on_process_event(void *context, const struct process_event *event)
{
	process_table_apply(((struct collector *)context)->processes, event);
}

static void on_kernel_code(void *context, const struct kernel_code_event *event)
{
	struct collector *collector = context;

	resolver_note_kernel_code(collector->resolver, event->time, event->start, event->size,
				  event->name, event->removed);
	if (event->removed)
		sampler_renew_kernel_stacks(collector->sampler);
}

static void deliver_sideband(struct collector *collector, uint64_t until)
{
	sideband_deliver(
		&collector->sideband, until,
		&(struct sideband_listener){ on_process_event, on_kernel_code, collector });
}

static void add_stack(struct collector *collector, const struct stack_record *record)
{
	const struct process *process = resolver_add_stack(collector->resolver, record);

	collector->counted_stacks += !!(record->flags & STACK_COUNTED);
	collector->snapshots += record->end == STACK_PENDING;
	if (process && !process->end_time)
		unwind_maps_add_process(collector->unwind_maps, process);
}

static void on_record(void *context, const void *data, size_t size)
{
	struct collector *collector = context;
	const struct stack_record *stack = data;
	const struct count_record *count = data;

	if (stack->type == RECORD_PAGE) {
		resolver_add_page(collector->resolver, data);
	} else if (stack->type == RECORD_COUNT) {
		resolver_add_count(collector->resolver, count->key, count->waker, &count->count);
	} else if (stack->type != RECORD_STACK) {
		resolver_add_runtime_record(collector->resolver, data, size);
	} else if (record_size(data, size)) {
		deliver_sideband(collector, stack->time);
		add_stack(collector, stack);
	}
}

/*
 * The order matters. A sample that is in the ring has the side-band records that came before it
 * in their buffers, and one that is not yet there was taken after `now`, or nearly: its thread
 * does nothing while it is sampled. Returns false if a record was still being written.
 */
static bool take_in(struct collector *collector)
{
	struct ring *ring = sampler_ring(collector->sampler);
	uint64_t now = clock_monotonic(), end = ring_end(ring);
	uint64_t elapsed = now - collector->horizon, snapshots = collector->snapshots;
	double fill = cpu_events_gather(collector->events, &collector->sideband);
	bool had_sideband = !sideband_is_empty(&collector->sideband);
	bool whole = ring_consume(ring, end, on_record, collector);

	if (whole) {
		deliver_sideband(collector, now);
		collector->horizon = now;
	}
	resolver_end_round(collector->resolver);
	upload_code(collector);
	if (had_sideband)
		pacing_pause(&collector->pacing, now, fill, elapsed);
	if (collector->snapshots != snapshots)
		pacing_note_new_code(&collector->pacing);
	pacing_end_round(&collector->pacing, now,
			 !whole || !sideband_is_empty(&collector->sideband));
	return whole;
}

static void on_count(void *context, uint64_t key, const struct count *count)
{
	resolver_add_count(context, key, 0, count);
}

static void on_loss(void *context, const struct loss_key *key, uint64_t value)
{
	resolver_add_loss(context, key, value);
}

static int sweep_waits(struct collector *collector, bool is_last)
{
	uint64_t now = clock_monotonic();
	struct spoiled_keys spoiled;
	struct buffer records = { 0 };
	size_t size;
	int err;

	take_in(collector);
	spoiled.count = 0;
	if (is_last || now >= collector->resend_at) {
		spoiled.count =
			resolver_list_spoiled(collector->resolver, spoiled.keys, MAX_SPOILED_KEYS);
		collector->resend_at = now + spoiled.count * RESEND_PAUSE;
	}
	err = sampler_sweep_waits(collector->sampler, &spoiled, &records);
	for (size_t at = 0; at < records.size; at += size) {
		size = record_size(records.data + at, records.size - at);
		if (!size)
			break;
		add_stack(collector, (const struct stack_record *)(records.data + at));
	}
	buffer_free(&records);
	return err;
}

static int drain(struct collector *collector, bool is_last)
{
	int err = times_waits(collector) ? sweep_waits(collector, is_last) : 0;

	if (is_last) {
		sampler_stop_waits(collector->sampler);
		cpu_events_stop(collector->events);
	}
	if (!err)
		err = sampler_flip(collector->sampler);
	if (!err) {
		/* A program that began after the flip may hold up the records of earlier ones. */
		uint64_t end = ring_end(sampler_ring(collector->sampler));

		while (!take_in(collector) && ring_position(sampler_ring(collector->sampler)) < end)
			continue;
		err = sampler_collect(
			collector->sampler,
			&(struct drain_listener){ on_count, on_loss, collector->resolver });
	}
	if (err)
		return log_error(err, "can't read the counts from the kernel (%s): %s",
				 strerror(-err), shortage_cure(err, "see `cprof doctor`"));
	collector->counted_stacks = 0;
	resolver_end_drain(collector->resolver);
	return 0;
}

int collector_pump(struct collector *collector)
{
	take_in(collector);
	/* A tiny map is left to overflow into the ring: a drain can take 16 ms. */
	if (collector->counted_stacks > MAX(sampler_max_stacks(collector->sampler) / 2, 256))
		return drain(collector, false);
	return 0;
}

void collector_advance(struct collector *collector)
{
	resolver_advance(collector->resolver);
	upload_code(collector);
}

/*
 * The kernel counts a timer's interrupts from one tick to the next. A busy CPU is throttled only at
 * a rate near the limit, but an idle one has no ticks, and is throttled at any rate until it has.
 */
static bool throttling_costs_samples(const struct collector *collector)
{
	return collector->keeps_idle ||
	       preflight_facts_max_sample_rate() < (long)(2 * SECOND / collector->period);
}

static void warn_of_throttling(struct collector *collector)
{
	if (collector->warned_of_throttling ||
	    collector->sideband.throttles == collector->throttles_judged)
		return;
	collector->throttles_judged = collector->sideband.throttles;
	if (!throttling_costs_samples(collector))
		return;
	collector->warned_of_throttling = true;
	log_warning(
		"the kernel is throttling the timers, so there are fewer samples than the rate asks for: lower --frequency, or raise kernel.perf_event_max_sample_rate");
}

void collector_tick(struct collector *collector)
{
	const struct sideband *sideband = &collector->sideband;

	cpu_events_follow_hotplug(collector->events, &collector->sideband);
	warn_of_throttling(collector);
	process_table_sweep(collector->processes, collector->horizon);
	if (collector->follows_children &&
	    (sideband->forks - collector->forks_at_sweep >= FORKS_BETWEEN_SWEEPS ||
	     sideband->gaps != collector->gaps_at_sweep)) {
		collector->forks_at_sweep = sideband->forks;
		collector->gaps_at_sweep = sideband->gaps;
		sampler_drop_gone_members(collector->sampler);
	}
}

int collector_end_interval(struct collector *collector, bool is_last)
{
	uint64_t now = clock_monotonic();
	int err = drain(collector, is_last);

	collector->skipped_ticks = sampler_shared(collector->sampler)->skipped_ticks;
	if (is_last)
		summary_warn_of_ticks(sampler_shared(collector->sampler));
	warn_of_throttling(collector);
	if (!err && resolver_next_interval(collector->resolver, now))
		err = out_of_memory();
	return err;
}

int collector_start(struct collector *collector)
{
	int err = resolver_next_interval(collector->resolver, clock_monotonic()) ? out_of_memory() :
										   0;

	if (!err)
		err = cpu_events_open(collector->period, collector->cpus,
				      sampler_timer_program(collector->sampler),
				      &collector->events);
	process_table_begin(collector->processes, clock_monotonic());
	return err;
}

int collector_follow(struct collector *collector, pid_t pid)
{
	if (process_table_find(collector->processes, pid))
		return 0;
	return process_table_add(collector->processes, pid);
}

void collector_await_interpreter(struct collector *collector, pid_t pid, uint64_t deadline)
{
	struct process *process = process_table_find(collector->processes, pid);
	struct pollfd workers = { worker_pool_fd(collector->pool), POLLIN, 0 };

	resolver_expect(collector->resolver, process);
	while (resolver_is_examining(collector->resolver, process) &&
	       poll(&workers, 1, clock_timeout_ms(deadline)) > 0)
		worker_pool_dispatch(collector->pool);
	upload_code(collector);
}

int collector_start_waits(struct collector *collector)
{
	if (!times_waits(collector))
		return 0;
	/* The drain finds the threads that are waiting already. */
	return sampler_start_waits(collector->sampler) ?: drain(collector, false);
}

static enum process_scope scope_of(const struct sampler_config *sampling)
{
	/* Any process may be a waker. */
	if (sampling->settings.target != TARGET_MEMBERS || sampling->settings.wakers)
		return SCOPE_ALL;
	return sampling->follow_children ? SCOPE_KNOWN_AND_CHILDREN : SCOPE_KNOWN;
}

static unsigned int runtimes_of(const struct agent_config *config)
{
	return config->kernel_only ? 0 : config->runtimes;
}

/*
 * A runtime starts faster than the BPF program for it loads, and to load that program first saves
 * loading another. After a wrong guess, the samples during that load lack the runtime's frames. Any
 * new process may be a script in Python.
 */
static unsigned int likely_runtimes(const struct agent_config *config, enum process_scope scope)
{
	unsigned int kinds = scope == SCOPE_KNOWN ? 0 : 1U << RUNTIME_PYTHON;

	for (char *const *word = config->command; word && *word; word++)
		kinds |= runtime_kinds_of_command(*word);
	for (size_t i = 0; i < config->pid_count; i++) {
		char link[32], program[PATH_MAX] = "";

		if (!text_format(link, sizeof(link), "/proc/%d/exe", config->pids[i]) &&
		    readlink(link, program, sizeof(program) - 1) > 0)
			kinds |= runtime_kinds_of_command(text_basename(program));
	}
	return kinds & runtimes_of(config);
}

/* A history is left on, so there waits have to be cheap. */
static bool is_coarse(const struct agent_config *config)
{
	return config->output.store_dir && !config->exact_waits;
}

static void fill_sampling(struct sampler_config *sampling, const struct agent_config *config)
{
	struct bpf_settings *settings = &sampling->settings;

	settings->kernel_stacks = !config->user_only;
	settings->user_stacks = !config->kernel_only;
	settings->idle = config->idle;
	settings->frame_pointers_only = config->frame_pointers_only;
	settings->exact_waits = config->exact_waits;
	settings->coarse_waits = is_coarse(config);
	settings->wakers = config->wakers && mode_set_uses(sampling->modes, MODE_FROM_SCHEDULER);
	settings->runtimes = runtimes_of(config) != 0;
	settings->lines = config->lines;
	sampling->likely_kinds = likely_runtimes(config, scope_of(sampling));
	sampling->frequency = config->frequency;
	sampling->cpus = config->cpus;
	sampling->buffer_size = config->buffer_size;
	sampling->max_stacks = config->max_stacks;
	sampling->unwind_memory = config->unwind_memory;
}

int collector_open(struct collector *collector, const struct agent_config *config,
		   struct sampler_config *sampling, struct worker_pool *pool, const char *cache_dir)
{
	struct process_listener listener = { on_code_replaced, on_process_ended, on_leader_exited,
					     collector };
	struct resolver_config resolving = { .modes = config->output.modes,
					     .unit = config->unit_may_be_guests ? NULL :
										  config->unit,
					     .user_only = config->user_only,
					     .merges_idle_threads = is_coarse(config),
					     .cache_dir = cache_dir,
					     .lines = config->lines,
					     .debuginfod = config->debuginfod,
					     .runtimes = runtimes_of(config),
					     .frame_pointers_only = config->frame_pointers_only };
	struct unwind_map_handles handles;
	int err;

	fill_sampling(sampling, config);
	sampling->cache_dir = cache_dir;
	err = preflight_reach_check(&config->cpus, sampling->settings.target != TARGET_MEMBERS);
	if (!err)
		err = sampler_open(sampling, &collector->sampler);
	if (err)
		return err;
	collector->pool = pool;
	collector->cpus = &config->cpus;
	collector->modes = sampling->modes;
	if (mode_set_uses(collector->modes, MODE_FROM_TIMER))
		collector->period = SECOND / config->frequency;
	pacing_init(&collector->pacing, collector->period, get_nprocs());
	collector->follows_children = sampling->follow_children;
	collector->keeps_idle = config->idle;
	sampler_unwind_maps(collector->sampler, &handles);
	collector->unwind_maps = unwind_maps_new(&handles);
	collector->processes = resolving.processes =
		process_table_new(scope_of(sampling), pool, &listener);
	collector->resolver = resolver_new(pool, &resolving);
	if (!collector->unwind_maps || !collector->processes || !collector->resolver)
		return log_error(-ENOMEM, "can't start (%s): %s", strerror(ENOMEM),
				 shortage_cure(-ENOMEM, NULL));
	return 0;
}

void collector_close(struct collector *collector)
{
	cpu_events_close(collector->events);
	sampler_close(collector->sampler);
	sideband_free(&collector->sideband);
	unwind_maps_free(collector->unwind_maps);
	process_table_free(collector->processes);
	resolver_free(collector->resolver);
	*collector = (struct collector){ 0 };
}
