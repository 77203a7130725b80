#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/notify.h"
#include "agent/run.h"
#include "agent/run_metrics.h"
#include "agent/summary.h"
#include "base/clock.h"
#include "base/log.h"
#include "resolve/causes.h"

#define TICK SECOND

/* sudo and timeout(1) deliver one signal twice, so only a later one means "hurry". */
#define SIGNAL_ECHO SECOND

enum watch {
	WATCH_SIGNALS,
	WATCH_WORKERS,
	WATCH_OUTPUT,
	WATCH_TARGET,
	WATCH_RING,
	WATCH_SIDEBAND,
	WATCHES
};

/* A terminal signals the command too, but tells only the session's leader that it has hung up. */
static bool has_reached_command(const struct signalfd_siginfo *signal)
{
	return signal->ssi_code == SI_KERNEL &&
	       !(signal->ssi_signo == SIGHUP && getsid(0) == getpid());
}

bool run_take_signals(struct run *run)
{
	struct signalfd_siginfo signal;
	bool any = false;

	while (read(run->signals, &signal, sizeof(signal)) == sizeof(signal)) {
		any = true;
		if (run->command.released && !has_reached_command(&signal))
			kill(run->command.pid, (int)signal.ssi_signo);
	}
	run->signalled |= any;
	return any;
}

static void report_interval(struct run *run, enum profile_mode mode)
{
	const struct quality *quality = resolver_quality(run->collector.resolver, mode);
	struct cause_list lost = causes_of_loss(quality);
	struct output_counts counts[PROFILE_MODE_COUNT];

	output_counts(run->output, counts);
	if (run->collector.modes >> mode == 1) { /* the last */
		run_metrics_save(run, counts);
		/* Left to itself, malloc keeps each page that an interval has ever needed. */
		malloc_trim(0);
	}
	if (!run->end)
		summary_log_news(quality, &mode_specs[mode], &run->told);
	if (mode == mode_set_first(run->collector.modes))
		notify_send("STATUS=%" PRIu64 " %s, %" PRIu64 " lost, %" PRIu64 " not stored",
			    quality->total, mode_specs[mode].unit, cause_list_total(&lost),
			    counts[mode].unstored_value);
}

static int submit_profiles(struct run *run)
{
	struct profile *profile;
	int err;

	while (!(err = resolver_take_profile(run->collector.resolver, &profile)) && profile) {
		struct profile_info info = *profile_info(profile);
		struct utsname host;

		info.period = mode_specs[info.mode].is_time ? 0 : run->collector.period;
		if (!uname(&host))
			info.host = profile_add_text(profile, host.nodename);
		profile_set_info(profile, &info);
		log_progress_clear();
		output_submit(run->output, profile);
		report_interval(run, info.mode);
	}
	return err ? log_error(err, "can't build a profile (%s): use a shorter --interval",
			       strerror(-err)) :
		     0;
}

static void show_progress(const struct run *run, uint64_t now)
{
	unsigned long long seconds = (now - run->start) / SECOND;
	uint64_t lost = resolver_counts(run->collector.resolver).lost;

	if (run->end)
		log_progress("reading symbols; Ctrl-C writes what there is");
	else if (run->collector.period)
		log_progress("%llu s, %llu samples, %" PRIu64 " lost; Ctrl-C ends", seconds,
			     sampler_shared(run->collector.sampler)->samples, lost);
	else
		log_progress("%llu s of timing waits; Ctrl-C ends", seconds);
}

static void tick(struct run *run, uint64_t now)
{
	if (!run->end)
		collector_tick(&run->collector);
	metrics_file_tick(run->metrics);
	log_catch_up();
	show_progress(run, now);
	if (getenv("WATCHDOG_USEC"))
		notify_send("WATCHDOG=1");
	run->next_tick = now + TICK;
}

static uint64_t end_of_duration(const struct run *run)
{
	return run->config->duration ? run->start + run->config->duration : NEVER;
}

static void wait_for_work(struct run *run, struct pollfd *watches)
{
	const struct collector *collector = &run->collector;
	struct wake_plan plan = pacing_plan(&collector->pacing, clock_monotonic());
	bool sampling = !run->end;
	uint64_t deadline = MIN(run->next_tick, worker_pool_deadline(run->pool));

	deadline = MIN(deadline, resolver_deadline(collector->resolver));
	if (sampling) {
		deadline = MIN(deadline, MIN(run->next_interval, end_of_duration(run)));
		deadline = MIN(deadline, plan.deadline);
	}
	watches[WATCH_SIGNALS].fd = run->signals;
	watches[WATCH_WORKERS].fd = worker_pool_fd(run->pool);
	watches[WATCH_OUTPUT].fd = run->output_failed ? -1 : output_failure_fd(run->output);
	watches[WATCH_TARGET].fd = sampling ? run->target.epoll : -1;
	watches[WATCH_RING].fd =
		sampling && plan.on_ring ? sampler_ring_fd(collector->sampler) : -1;
	watches[WATCH_SIDEBAND].fd =
		sampling && plan.on_sideband ? cpu_events_fd(collector->events) : -1;
	for (size_t i = 0; i < WATCHES; i++)
		watches[i] = (struct pollfd){ .fd = watches[i].fd, .events = POLLIN };
	/* After a failure, such as EINTR, no watch has fired. */
	(void)poll(watches, WATCHES, clock_timeout_ms(deadline));
}

static int sample(struct run *run, const struct pollfd *watches, uint64_t now)
{
	struct collector *collector = &run->collector;
	uint64_t interval = run->config->interval;

	if (run->signalled || run->output_failed || now >= end_of_duration(run) ||
	    worker_pool_is_broken(run->pool) ||
	    (watches[WATCH_TARGET].revents && target_has_ended(&run->target))) {
		run->end = now;
		resolver_set_pace(collector->resolver,
				  run->signalled && run->config->quits_at_once ? RESOLVER_HURRIED :
										 RESOLVER_PATIENT);
		notify_send("STOPPING=1");
		return collector_end_interval(collector, true);
	}
	if (now >= run->next_interval) {
		run->next_interval += ((now - run->next_interval) / interval + 1) * interval;
		return collector_end_interval(collector, false);
	}
	return collector_pump(collector);
}

int run_loop(struct run *run)
{
	struct resolver *resolver = run->collector.resolver;
	struct pollfd watches[WATCHES];
	int err = 0;

	run->next_interval = run->config->interval ? run->start + run->config->interval : NEVER;
	tick(run, run->start);
	while (!err && !(run->end && resolver_deadline(resolver) == NEVER)) {
		uint64_t now;

		wait_for_work(run, watches);
		now = clock_monotonic();
		run->output_failed |= watches[WATCH_OUTPUT].revents != 0;
		/* A history still takes the last samples. */
		if (run->output_failed && !run->config->output.store_dir)
			break;
		if (watches[WATCH_SIGNALS].revents && run_take_signals(run) && run->end &&
		    now > run->end + SIGNAL_ECHO)
			resolver_set_pace(resolver, RESOLVER_HURRIED);
		if (now >= run->next_tick)
			tick(run, now);
		if (!run->end)
			err = sample(run, watches, now);
		if (watches[WATCH_WORKERS].revents || now >= worker_pool_deadline(run->pool)) {
			worker_pool_dispatch(run->pool);
			collector_advance(&run->collector);
		}
		if (!err)
			err = submit_profiles(run);
	}
	if (!run->end)
		run->end = clock_monotonic();
	log_progress_clear();
	/* Going on would fill the history with frames that have no names. */
	if (!err && worker_pool_is_broken(run->pool))
		return log_error(
			-ECHILD,
			"the helper process cprof-spawner was killed, and no file can be read without it: start cprof again");
	return err;
}
