#include "cli/live.h"

#include <string.h>

#include "base/log.h"
#include "base/options/parse.h"
#include "base/text.h"
#include "cli/commands.h"
#include "resolve/runtime/runtime.h"

#define FIELD(name) offsetof(struct live, name)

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

const struct option_spec live_target_options[] = {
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

const struct option_spec live_sampling_options[] = {
	{ "frequency", 'F', OPTION_NUMBER, FIELD(frequency), "HZ", .min = 1, .max = INT32_MAX,
	  .help = "Samples a second on each CPU. Default 99." },
	{ "cpus", 0, OPTION_CUSTOM, FIELD(agent.cpus), "LIST", .parse = parse_cpus,
	  .help = "Profile only on these CPUs, such as 0-3,8. The others get no timer. Default: all." },
	{ "duration", 'd', OPTION_TIME, FIELD(agent.duration), "TIME", .min = MILLISECOND,
	  .max = LIVE_MAX_TIME,
	  .help = "Stop after TIME. Default: at Ctrl-C, SIGTERM or the target's end." },
	{ "interval", 'i', OPTION_TIME, FIELD(agent.interval), "TIME", .min = 10 * MILLISECOND,
	  .max = LIVE_MAX_TIME,
	  .help = "Write each interval's samples as it ends, and with strftime codes in -o to a file of its own. Default: once, at the end; 10s with --store." },
	{ "user-only", 'U', OPTION_FLAG, FIELD(agent.user_only), .rivals = RIVALS_HALF,
	  .help = "Leave out kernel frames." },
	{ "kernel-only", 'K', OPTION_FLAG, FIELD(agent.kernel_only), .rivals = RIVALS_HALF,
	  .help = "Leave out user frames." },
	{ "idle", 0, OPTION_FLAG, FIELD(agent.idle), .help = "Keep the samples of idle CPUs." },
	{ "lines", 0, OPTION_FLAG, FIELD(agent.lines),
	  .help = "Add inlined frames and file:line, where there is debug information, and the running line in Python, Java and JavaScript." },
	{ "debuginfod", 0, OPTION_FLAG, FIELD(agent.debuginfod),
	  .help = "Download the debug files that frames lack from the servers in DEBUGINFOD_URLS. Only on the command line." },
	{ "runtimes", 0, OPTION_CUSTOM, FIELD(agent.runtimes), "LIST", .parse = parse_runtimes,
	  .help = "The runtimes whose own frames are read from their memory: of python, java and js, or none. Default: all that cprof can read." },
	{ "unwind", 0, OPTION_CHOICE, FIELD(unwind), "auto|fp", .choice = unwind_name,
	  .help = "With fp: frame pointers alone, no unwind tables." },
	{ "exact-waits", 0, OPTION_FLAG, FIELD(agent.exact_waits),
	  .help = "In the modes offcpu and lock: unwind every wait, however often a thread switches, and store each idle thread apart." },
	{},
};

const struct option_spec live_tuning_options[] = {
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

struct live live_defaults(void)
{
	return (struct live){ .frequency = DEFAULT_FREQUENCY,
			      .agent.runtimes = (1U << RUNTIME_KIND_COUNT) - 1 };
}

/* A file of settings may hold options for other kinds of run. The command line may not. */
static int check_conflicts(const struct live *live, const struct view *view,
			   const struct option_result *given)
{
	const struct agent_config *agent = &live->agent;
	const mode_set modes = view->modes;
	const bool has_waits = mode_set_uses(modes, MODE_FROM_SCHEDULER);
	const bool command = given->operands.count;
	static const char both[] = "and a command exclude each other: give only one";
	static const char no_waits[] = "is for waits: give --mode offcpu or --mode lock too";
	const struct {
		const char *name;
		bool wrong;
		const char *cure;
	} conflicts[] = {
		{ "pid", command, both },
		{ "cgroup", command, both },
		{ "unit", command, both },
		{ "children", agent->children && !command && !live->pid_list.pids.count,
		  "adds the descendants of processes: give --pid too" },
		{ "idle", agent->idle && !mode_set_uses(modes, MODE_FROM_TIMER),
		  "is for samples of the CPU: leave it out in this mode" },
		{ "exact-waits", agent->exact_waits && !has_waits, no_waits },
		{ "wakers", view->wakers && !has_waits, no_waits },
	};

	for (size_t i = 0; i < ARRAY_SIZE(conflicts); i++)
		if (conflicts[i].wrong &&
		    option_source(given, conflicts[i].name) == OPTION_FROM_COMMAND_LINE)
			return log_error(EXIT_USAGE, "--%s %s", conflicts[i].name,
					 conflicts[i].cure);
	return 0;
}

static void settle_target(struct live *live, const struct filter *filter,
			  const struct option_result *given)
{
	struct agent_config *agent = &live->agent;

	if (given->operands.count) {
		agent->command = given->operands.items;
		agent->cgroup = NULL;
	} else {
		agent->pids = live->pid_list.pids.items;
		agent->pid_count = live->pid_list.pids.count;
		agent->unit = live->unit[0] ? live->unit : NULL;
		agent->unit_may_be_guests = filter_has_label(filter, LABEL_CONTAINER) ||
					    filter_has_label(filter, LABEL_POD);
	}
	agent->children = agent->children && agent->pid_count;
}

int live_settle(struct live *live, const struct view *view, const struct filter *filter,
		const struct option_result *given)
{
	struct agent_config *agent = &live->agent;
	int status = check_conflicts(live, view, given);

	settle_target(live, filter, given);
	/* So the service never downloads. */
	if (agent->debuginfod && option_source(given, "debuginfod") == OPTION_FROM_FILE) {
		log_warning(
			"the setting debuginfod is ignored: give --debuginfod to 'cprof report' instead");
		agent->debuginfod = false;
	}
	agent->output.modes = view->modes;
	agent->wakers = view->wakers;
	agent->frequency = live->frequency;
	agent->frame_pointers_only = live->unwind == UNWIND_FP;
	if (agent->cache_dir && !strcmp(agent->cache_dir, "none"))
		agent->cache_dir = "";
	return status;
}
