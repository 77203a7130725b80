/* cprof [record]: from options to a run of the agent. */
#include <limits.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/command.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/options/parse.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/selection.h"
#include "cli/view.h"
#include "resolve/runtime/runtime.h"

#define DEFAULT_STORE_INTERVAL (10 * SECOND)
#define DEFAULT_RETAIN (7 * DAY)
#define DEFAULT_RETAIN_SIZE GIB
#define MAX_TIME (36500 * DAY)

struct settings {
	struct agent_config agent;
	struct view view;
	struct selection selection;
	struct pid_list pid_list;
	uint64_t frequency;
	int unwind;
	bool quiet;
	char unit[NAME_MAX + 1];
};

#define FIELD(name) offsetof(struct settings, name)

enum rivals {
	RIVALS_TARGET = 1,
	RIVALS_HALF
};
enum unwind {
	UNWIND_AUTO,
	UNWIND_FP
};

OPTION_CHOICES(unwind_name, "auto", "fp")

/* As systemctl does, it takes a name with no known suffix for a service. */
static const char *parse_unit(const char *text, void *unit)
{
	static const char *const suffixes[] = { ".service", ".scope", ".slice",
						".socket",  ".mount", ".swap" };
	const char *suffix = suffixes[0];

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (text_ends_with(text, suffixes[i]))
			suffix = "";
	if (strchr(text, '/') || text_format(unit, NAME_MAX + 1, "%s%s", text, suffix))
		return "give a unit's name, such as nginx or session-2.scope, and for one in a container --container too";
	return NULL;
}

static const char *parse_cpus(const char *text, void *list)
{
	return cpu_list_parse(text, list) ? "give CPU numbers and ranges, such as 0-3,8" : NULL;
}

static const char *parse_runtimes(const char *text, void *kinds)
{
	*(unsigned int *)kinds = 0;
	return strcmp(text, "none") != 0 && parse_word_set(text, runtime_kind_name, kinds) ?
		       "give some of python, java and js, with commas between, or none" :
		       NULL;
}

static const struct option_spec target_options[] = {
	{ "pid", 'p', OPTION_CUSTOM, FIELD(pid_list), "PID[,PID...]", .parse = pid_list_parse,
	  .rivals = RIVALS_TARGET,
	  .help = "These processes, with all their threads, until they have exited. Repeatable." },
	{ "children", 0, OPTION_FLAG, FIELD(agent.children),
	  .help = "With --pid: their descendants too." },
	{ "cgroup", 0, OPTION_TEXT, FIELD(agent.cgroup), "PATH", .rivals = RIVALS_TARGET,
	  .once = true, .help = "A cgroup v2 subtree." },
	{ "unit", 0, OPTION_CUSTOM, FIELD(unit), "NAME", .parse = parse_unit,
	  .rivals = RIVALS_TARGET, .once = true,
	  .help = "A systemd unit, across its restarts. For one inside a container, add --container." },
	{},
};

static const struct option_spec sampling_options[] = {
	{ "frequency", 'F', OPTION_NUMBER, FIELD(frequency), "HZ", .min = 1, .max = INT32_MAX,
	  .help = "Samples a second on each CPU. Default 99." },
	{ "cpus", 0, OPTION_CUSTOM, FIELD(agent.cpus), "LIST", .parse = parse_cpus,
	  .help = "Profile only on these CPUs, such as 0-3,8. The others get no timer. Default: all." },
	{ "duration", 'd', OPTION_TIME, FIELD(agent.duration), "TIME", .min = MILLISECOND,
	  .max = MAX_TIME,
	  .help = "Stop after TIME. Default: at Ctrl-C, SIGTERM or the target's end." },
	{ "interval", 'i', OPTION_TIME, FIELD(agent.interval), "TIME", .min = 10 * MILLISECOND,
	  .max = MAX_TIME,
	  .help = "Write each interval's samples as it ends, and with strftime codes in -o to a file of its own. Default: once, at the end; 10s with --store." },
	{ "user-only", 'U', OPTION_FLAG, FIELD(agent.user_only), .rivals = RIVALS_HALF,
	  .help = "Leave out kernel frames." },
	{ "kernel-only", 'K', OPTION_FLAG, FIELD(agent.kernel_only), .rivals = RIVALS_HALF,
	  .help = "Leave out user frames." },
	{ "idle", 0, OPTION_FLAG, FIELD(agent.idle), .help = "Keep the samples of idle CPUs." },
	{ "lines", 0, OPTION_FLAG, FIELD(agent.lines),
	  .help = "Add inlined frames and file:line, where there is debug information." },
	{ "runtimes", 0, OPTION_CUSTOM, FIELD(agent.runtimes), "LIST", .parse = parse_runtimes,
	  .help = "The runtimes whose own frames are read from their memory: of python, java and js, or none. Default: all that cprof can read." },
	{ "unwind", 0, OPTION_CHOICE, FIELD(unwind), "auto|fp", .choice = unwind_name,
	  .help = "With fp: frame pointers alone, no unwind tables." },
	{ "exact-waits", 0, OPTION_FLAG, FIELD(agent.exact_waits),
	  .help = "In the modes offcpu and lock: unwind every wait, however often a thread switches, and store each idle thread apart." },
	{},
};

static const struct option_spec history_options[] = {
	{ "store", 0, OPTION_TEXT, FIELD(agent.output.store_dir), "DIR",
	  .help = "Append each interval to the history in DIR. Nothing else is written without -o." },
	{ "retain", 0, OPTION_TIME, FIELD(agent.output.retain.age), "TIME", .max = MAX_TIME,
	  .help = "Delete history older than this, such as 30d. Default 7d; 0 is no bound." },
	{ "retain-size", 0, OPTION_SIZE, FIELD(agent.output.retain.size), "SIZE",
	  .help = "Keep each mode's history within this size, such as 500M: the oldest becomes coarser, and is deleted if that is not enough. Default 1G; 0 is no bound." },
	{},
};

static const struct option_spec own_options[] = {
	{ "config", 0, OPTION_CONFIG, .argument = "FILE", .once = true,
	  .help = "Read 'name = value' lines with the long options' names. The command line wins." },
	{ "quiet", 'q', OPTION_FLAG, FIELD(quiet),
	  .help = "No progress line and no summary. Warnings stay." },
	{ "metrics", 0, OPTION_TEXT, FIELD(agent.metrics_path), "FILE",
	  .help = "Keep cprof's own counters in FILE, for Prometheus." },
	{ "cache-dir", 0, OPTION_TEXT, FIELD(agent.cache_dir), "DIR",
	  .help = "Keep indexes of ELF files in DIR, or with none nowhere. Default: below /var/cache/cprof." },
	{ "buffer-size", 0, OPTION_SIZE, FIELD(agent.buffer_size), "SIZE", .min = 4 * KIB,
	  .max = GIB,
	  .help = "The ring that carries new stacks out of the kernel. Default: by the rate and the number of CPUs." },
	{ "max-stacks", 0, OPTION_NUMBER, FIELD(agent.max_stacks), "N", .min = 1, .max = 16 * MIB,
	  .help = "How many distinct stacks the kernel can count between two drains. Default: by the rate and the number of CPUs." },
	{ "unwind-memory", 0, OPTION_SIZE, FIELD(agent.unwind_memory), "SIZE", .min = 4 * KIB,
	  .max = GIB, .help = "Kernel memory for unwind tables. Default 4M." },
	{},
};

static const struct option_section sections[] = {
	{ "Target (default: the whole host)", target_options, 0 },
	{ "Sampling", sampling_options, 0 },
	{ "Output (default: bpftrace text on standard output)", view_options, FIELD(view) },
	{ "Samples in the output (a history gets all)", SELECTION_LIVE_OPTIONS, FIELD(selection) },
	{ "History", history_options, 0 },
	{ "cprof itself", own_options, 0 },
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

/* A file of settings may hold options for other kinds of run. The command line may not. */
static int check_conflicts(const struct settings *settings, const struct option_result *given)
{
	const struct agent_config *agent = &settings->agent;
	const mode_set modes = settings->view.modes;
	const bool has_waits = mode_set_uses(modes, MODE_FROM_SCHEDULER);
	const bool command = given->operands.count;
	static const char both[] = "and a command exclude each other: give only one";
	static const char no_waits[] = "is for waits: give --mode offcpu or --mode lock too";
	static const char no_store[] = "bounds a history: give --store DIR too";
	const struct {
		const char *name;
		bool wrong;
		const char *cure;
	} conflicts[] = {
		{ "pid", command, both },
		{ "cgroup", command, both },
		{ "unit", command, both },
		{ "children", agent->children && !command && !settings->pid_list.pids.count,
		  "adds the descendants of processes: give --pid too" },
		{ "idle", agent->idle && !mode_set_uses(modes, MODE_FROM_TIMER),
		  "is for samples of the CPU: leave it out in this mode" },
		{ "exact-waits", agent->exact_waits && !has_waits, no_waits },
		{ "wakers", settings->view.wakers && !has_waits, no_waits },
		{ "retain", !agent->output.store_dir, no_store },
		{ "retain-size", !agent->output.store_dir, no_store },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++)
		if (conflicts[i].wrong && typed(given, conflicts[i].name))
			return log_error(EXIT_USAGE, "--%s %s", conflicts[i].name,
					 conflicts[i].cure);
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

static void settle_target(struct settings *settings, const struct option_result *given)
{
	struct agent_config *agent = &settings->agent;

	if (given->operands.count) {
		agent->command = given->operands.items;
		agent->cgroup = NULL;
	} else {
		agent->pids = settings->pid_list.pids.items;
		agent->pid_count = settings->pid_list.pids.count;
		agent->unit = settings->unit[0] ? settings->unit : NULL;
		agent->unit_may_be_guests =
			filter_has_label(&settings->selection.filter, LABEL_CONTAINER) ||
			filter_has_label(&settings->selection.filter, LABEL_POD);
	}
	agent->children = agent->children && agent->pid_count;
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
	struct output_config *output = &settings->agent.output;

	output->path = settings->view.path;
	output->format = settings->view.format;
	output->options = settings->view.options;
	output->filter = &settings->selection.filter;
	output->modes = settings->view.modes;
	if (!output->path && !output->store_dir)
		output->path = "-";
	if (!output->path && typed(given, "format"))
		log_warning(
			"with --store, -f has no effect until -o says where to write: add '-o -'");
	if (output->store_dir && !settings->agent.interval)
		settings->agent.interval = DEFAULT_STORE_INTERVAL;
	if (output->store_dir)
		settle_retention(&output->retain, given);
}

static int record(struct settings *settings, const struct option_result *given)
{
	struct agent_config *agent = &settings->agent;
	int status;

	view_settle(&settings->view, given, settings->selection.filter.stalls, format_at(0));
	status = selection_settle(&settings->selection) ?: check_conflicts(settings, given);
	if (status)
		return status;
	settle_target(settings, given);
	settle_output(settings, given);
	agent->wakers = settings->view.wakers;
	agent->frequency = settings->frequency;
	agent->frame_pointers_only = settings->unwind == UNWIND_FP;
	if (agent->cache_dir && !strcmp(agent->cache_dir, "none"))
		agent->cache_dir = "";
	log_set_quiet(settings->quiet);
	status = agent_run(agent);
	selection_warn_if_empty(&settings->selection);
	return status;
}

int record_run(const struct option_command *command, int argc, char **argv)
{
	struct settings settings = {
		.frequency = DEFAULT_FREQUENCY,
		.agent.runtimes = (1U << RUNTIME_KIND_COUNT) - 1,
		.agent.output = { .retain = { .age = DEFAULT_RETAIN,
					      .size = DEFAULT_RETAIN_SIZE } },
	};
	struct option_result given;
	int status = option_parse(command, argc, argv, &settings, &given);

	if (status == OPTION_CONTINUE)
		status = record(&settings, &given);
	else if (status == EXIT_FAILURE && given.operands.count)
		status = EXIT_OWN_FAILURE;
	array_free(&settings.pid_list.pids);
	selection_free(&settings.selection);
	option_result_free(&given);
	return status;
}
