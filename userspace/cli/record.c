/* cprof [record]: from options to a run of the agent. */
#include "agent/command.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/live.h"
#include "cli/selection.h"

#define DEFAULT_STORE_INTERVAL (10 * SECOND)
#define DEFAULT_RETAIN (7 * DAY)
#define DEFAULT_RETAIN_SIZE GIB

struct settings {
	struct live live;
	struct view view;
	struct selection selection;
	bool quiet;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec history_options[] = {
	{ "store", 0, OPTION_TEXT, FIELD(live.agent.output.store_dir), "DIR",
	  .help = "Append each interval to the history in DIR. Nothing else is written without -o." },
	{ "retain", 0, OPTION_TIME, FIELD(live.agent.output.retain.age), "TIME",
	  .max = LIVE_MAX_TIME,
	  .help = "Delete history older than this, such as 30d. Default 7d; 0 is no limit." },
	{ "retain-size", 0, OPTION_SIZE, FIELD(live.agent.output.retain.size), "SIZE",
	  .help = "Keep each mode's history within this size, such as 500M: the oldest becomes coarser, and is deleted if that is not enough. Default 1G; 0 is no limit." },
	{},
};

static const struct option_spec own_options[] = {
	{ "config", 0, OPTION_CONFIG, .argument = "FILE", .once = true,
	  .help = "Read 'name = value' lines with the long options' names. The command line wins." },
	{ "quiet", 'q', OPTION_FLAG, FIELD(quiet),
	  .help = "No progress line and no summary. Warnings stay." },
	{ "metrics", 0, OPTION_TEXT, FIELD(live.agent.metrics_path), "FILE",
	  .help = "Keep cprof's own counters in FILE, for Prometheus." },
	{},
};

static const struct option_section sections[] = {
	{ "Target (default: the whole host)", live_target_options, FIELD(live) },
	{ "Sampling", live_sampling_options, FIELD(live) },
	{ "Output (default: bpftrace text on standard output)", view_options, FIELD(view) },
	{ "Samples in the output (a history gets all)", SELECTION_LIVE_OPTIONS, FIELD(selection) },
	{ "History", history_options, 0 },
	{ "cprof itself", own_options, 0 },
	{ NULL, live_tuning_options, FIELD(live) },
	{},
};

const struct option_command record_command = {
	.program = "cprof",
	.verb = "record",
	.usage = "cprof [record] [OPTIONS] [-- COMMAND [ARG...]]",
	.summary = "Profile the host, processes, a cgroup, a unit or a command.",
	.description =
		"TIME is 30 (seconds), 1.5s, 500ms, 10m, 1h30m or 7d. SIZE is 64K, 512M or 1G.\n"
		"Exit status: 0 success, 1 failure, 2 wrong usage. With a COMMAND: its own, or\n"
		"125 if cprof failed, 126 if it is not executable, 127 if it is not found.",
	.examples = "sudo cprof -d 10 -o host.html\n"
		    "sudo cprof -f top -- make\n"
		    "sudo cprof --pid \"$(pidof redis-server)\" -d 10 --no-offsets |\n"
		    "    stackcollapse-bpftrace.pl | flamegraph.pl > cpu.svg\n"
		    "sudo cprof --unit nginx -i 1m -o 'nginx-%H%M.pb.gz'\n"
		    "sudo cprof --stalls --pid 812 -d 5 -f top\n"
		    "sudo cprof --mode lock --wakers --pid 812 -d 5 -f top",
	.sections = sections,
	.operands = OPERANDS_COMMAND,
};

static bool typed(const struct option_result *given, const char *name)
{
	return option_source(given, name) == OPTION_FROM_COMMAND_LINE;
}

static int check_output(const struct settings *settings, const struct option_result *given)
{
	const struct agent_config *agent = &settings->live.agent;
	const mode_set modes = settings->view.modes;

	if (!agent->output.store_dir && (typed(given, "retain") || typed(given, "retain-size")))
		return log_error(EXIT_USAGE, "--%s bounds a history: give --store DIR too",
				 typed(given, "retain") ? "retain" : "retain-size");
	if (modes != 1U << settings->view.mode && (!agent->output.store_dir || settings->view.path))
		return log_error(
			EXIT_USAGE,
			"modes do not add up, so only a history takes several: give --store DIR and no -o, then 'cprof report --mode MODE'");
	if (filter_is_set(&settings->selection.filter) && agent->output.store_dir &&
	    !settings->view.path)
		return log_error(
			EXIT_USAGE,
			"a history gets all samples, so a filter has no effect: give it to 'cprof report', or add '-o -'");
	return view_check(&settings->view, settings->view.mode);
}

/* Whoever writes "retain = 30" means days, and must not lose a history by that. */
static bool lacks_unit(const struct option_result *given, const char *name, uint64_t value,
		       uint64_t least, const char *unit, const char *example)
{
	if (!value || value >= least || !option_is_bare(given, name))
		return false;
	log_warning(
		"%s%s has no unit, so it counts %s: it bounds only this run's segments, and spares earlier ones; give a unit, as in %s",
		typed(given, name) ? "--" : "the setting ", name, unit, example);
	return true;
}

static void settle_retention(struct retention_bounds *retain, const struct option_result *given)
{
	retain->age_spares_earlier =
		lacks_unit(given, "retain", retain->age, HOUR, "seconds", "30d");
	retain->size_spares_earlier =
		lacks_unit(given, "retain-size", retain->size, MIB, "bytes", "500M");
}

static void settle_output(struct settings *settings, const struct option_result *given)
{
	struct output_config *output = &settings->live.agent.output;

	output->path = settings->view.path;
	output->format = settings->view.format;
	output->options = settings->view.options;
	output->filter = &settings->selection.filter;
	if (!output->path && !output->store_dir)
		output->path = "-";
	if (!output->path && typed(given, "format"))
		log_warning(
			"with --store, -f has no effect until -o says where to write: add '-o -'");
	if (output->store_dir && !settings->live.agent.interval)
		settings->live.agent.interval = DEFAULT_STORE_INTERVAL;
	if (output->store_dir)
		settle_retention(&output->retain, given);
}

static int record(struct settings *settings, const struct option_result *given)
{
	int status;

	view_settle(&settings->view, given, settings->selection.filter.stalls, format_at(0));
	status = selection_settle(&settings->selection);
	status = status ?:
			  live_settle(&settings->live, &settings->view, &settings->selection.filter,
				      given);
	status = status ?: check_output(settings, given);
	if (status)
		return status;
	settle_output(settings, given);
	log_set_quiet(settings->quiet);
	status = agent_run(&settings->live.agent);
	selection_warn_if_empty(&settings->selection);
	return status;
}

int record_run(const struct option_command *command, int argc, char **argv)
{
	struct settings settings = { .live = live_defaults() };
	struct option_result given;
	int status;

	settings.live.agent.output.retain =
		(struct retention_bounds){ .age = DEFAULT_RETAIN, .size = DEFAULT_RETAIN_SIZE };
	status = option_parse(command, argc, argv, &settings, &given);
	if (status == OPTION_CONTINUE)
		status = record(&settings, &given);
	else if (status == EXIT_FAILURE && given.operands.count)
		status = EXIT_OWN_FAILURE;
	array_free(&settings.live.pid_list.pids);
	selection_free(&settings.selection);
	option_result_free(&given);
	return status;
}
