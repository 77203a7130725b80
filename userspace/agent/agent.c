#include "agent/agent.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "agent/notify.h"
#include "agent/run.h"
#include "agent/run_metrics.h"
#include "agent/summary.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/worker/cache_dir.h"
#include "kernel/preflight.h"

static int catch_signals(struct run *run)
{
	struct sigaction hangup;
	sigset_t signals;

	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* nohup has it ignored, and a blocked signal would come all the same. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	run->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	return run->signals < 0 ? -errno : 0;
}

/* Each CPU takes three descriptors. Each --pid and each perf map that is held takes more. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int check_metrics(const struct run *run)
{
	struct output_counts counts[PROFILE_MODE_COUNT];

	output_counts(run->output, counts);
	run_metrics_save(run, counts);
	return metrics_file_check(run->metrics);
}

static int set_up(struct run *run)
{
	const struct agent_config *config = run->config;
	struct sampler_config sampling = { .modes = config->output.modes };
	int err;

	allow_many_descriptors();
	err = catch_signals(run);
	if (!err)
		err = worker_pool_start(&run->pool);
	if (err)
		return log_error(err,
				 "can't start (%s): check the limits on processes and open files",
				 strerror(-err));
	/* Left to itself, malloc raises this, and then keeps the large tables that were freed. */
	(void)mallopt(M_MMAP_THRESHOLD, 512 * KIB);
	err = metrics_file_open(config->metrics_path, &run->metrics);
	if (!err)
		err = target_open(&run->target, config, run->command.pid, &sampling);
	if (!err)
		err = preflight_check(
			mode_set_uses(sampling.modes, MODE_FROM_TIMER) ? config->frequency : 0);
	if (!err)
		err = output_open(&config->output, &run->output);
	if (err)
		return err;
	if (!config->cache_dir || config->cache_dir[0])
		run->cache_dir = cache_dir_prepare(config->cache_dir);
	err = collector_open(&run->collector, config, &sampling, run->pool, run->cache_dir);
	return err ? err : check_metrics(run);
}

/* Returns an exit status. */
static int profile(struct run *run)
{
	struct output_counts counts[PROFILE_MODE_COUNT] = { 0 };
	int status, err, output_err;

	if (set_up(run) || collector_start(&run->collector) ||
	    target_enrol(&run->target, &run->collector, run->config->children) ||
	    collector_start_waits(&run->collector))
		return EXIT_FAILURE;
	run->start = clock_monotonic();
	status = run->command.pid ? command_release(&run->command) : 0;
	if (status)
		return status;
	notify_send("READY=1\nSTATUS=Profiling");
	err = run_loop(run);
	output_err = output_close(run->output, counts);
	run->output = NULL;
	run_metrics_save(run, counts);
	if (!err && !output_err) {
		summary_warn_of_missed(sampler_shared(run->collector.sampler));
		mode_set_for_each(mode, run->collector.modes) {
			if (run->collector.modes != 1U << mode)
				log_info("in %s mode:", profile_mode_name(mode));
			summary_log(resolver_quality(run->collector.resolver, mode),
				    &mode_specs[mode], run->end - run->start,
				    cpu_list_count(&run->config->cpus) > 0,
				    run->config->debuginfod);
		}
	}
	return err || (output_err && output_err != -EPIPE) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The profile is written by now, but signals are still passed on. */
static int outlast_command(struct run *run)
{
	struct pollfd watches[] = { { run->signals, POLLIN, 0 }, { run->target.epoll, POLLIN, 0 } };

	/* So the reader of the intervals learns that no more will come. */
	if (run->config->command_output)
		close(STDOUT_FILENO);
	while (run->command.released && !target_has_ended(&run->target))
		if (poll(watches, ARRAY_SIZE(watches), -1) > 0)
			run_take_signals(run);
	return command_wait(&run->command);
}

int agent_run(const struct agent_config *config)
{
	struct run run = { .config = config, .signals = -1, .target.epoll = -1 };
	const char *path = config->output.path;
	int output = config->command_output ?: path && !strcmp(path, "-") ? STDERR_FILENO : 0;
	int status = 0;

	if (config->command)
		status = command_prepare(&run.command, config->command, output);
	if (status)
		return status;
	log_defer();
	status = profile(&run);
	if (run.output)
		output_close(run.output, NULL);
	worker_pool_stop(run.pool);
	collector_close(&run.collector);
	metrics_file_close(run.metrics);
	free(run.cache_dir);
	intern_free(&run.told);
	log_flush();
	if (run.command.pid) {
		int command_status = outlast_command(&run);

		if (status == EXIT_FAILURE)
			status = EXIT_OWN_FAILURE;
		else if (!status)
			status = command_status;
	}
	target_close(&run.target);
	file_close(&run.signals);
	return status;
}
