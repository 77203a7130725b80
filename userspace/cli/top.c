/* cprof top: from options to the screen. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/gaps.h"
#include "cli/live.h"
#include "cli/query.h"
#include "screen/screen.h"

struct settings {
	struct live live;
	struct query query;
	struct source source;
	struct buffer title;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec own_options[] = {
	{ "wakers", 0, OPTION_FLAG, FIELD(query.view.wakers),
	  .help = "Follow each wait with the stack that ended it. Without --mode, it implies offcpu." },
	{ "by", 0, OPTION_CHOICE, FIELD(query.view.by_index), "KEY", .choice = view_label_name,
	  .help = "Start with the list of each process, comm, pid, thread, unit, container or pod." },
	{ "frames", 0, OPTION_CHOICE, FIELD(query.view.frames_index), "all|program",
	  .choice = view_frames_name,
	  .help = "With all: show an interpreter's own native frames too. Default program." },
	{},
};

static const struct option_section sections[] = {
	{ "Target (default: the whole host; --pid or --unit also filter stored samples)",
	  live_target_options, FIELD(live) },
	{ "The history, in place of a live run", query_range_options, FIELD(query) },
	{ NULL, query_options, FIELD(query) },
	{ "Files", query_file_options, FIELD(query) },
	{ "Names for stored samples, with --debuginfod and --lines below", NAMING_FOLDER_OPTIONS,
	  FIELD(query.naming) },
	{ "View", view_mode_options, FIELD(query.view) },
	{ NULL, own_options, 0 },
	{ NULL, SELECTION_LIVE_OPTIONS, FIELD(query.selection) },
	{ "Sampling of a live run (here --interval is 1s by default)", live_sampling_options,
	  FIELD(live) },
	{ NULL, live_tuning_options, FIELD(live) },
	{},
};

const struct option_command top_command = {
	.program = "cprof",
	.verb = "top",
	.usage = "cprof top [OPTIONS] [-- COMMAND [ARG...]]\n"
		 "cprof top [OPTIONS] FILE...",
	.summary = "Browse a live run, the history or saved profiles on a full screen.",
	.description =
		"The key ? lists the keys. Only a live run needs privileges.\n" QUERY_TIME_HELP,
	.examples = "sudo cprof top\n"
		    "sudo cprof top --stalls --pid 812\n"
		    "cprof top --since 6h\n"
		    "cprof top incident.pb.gz",
	.sections = sections,
	.operands = OPERANDS_FILES,
};

static int check_first(void *context, const struct strip *strip, const struct profile *sum)
{
	struct settings *settings = context;
	struct store_query request = settings->source.history;
	const struct load_point *first = strip->points.items;

	request.filter = &settings->query.selection.filter;
	if (request.dir && (!strip->points.count ||
			    (!profile_total(sum) && query_names_someone(&settings->query))))
		return query_refuse_empty(&settings->query, &request);
	if (request.dir)
		query_warn_of_late_start(&request, &settings->source.notes,
					 &(struct profile_info){ .start = first->start,
								 .duration = first->recorded });
	query_warn_of_waits(&settings->query, sum);
	gaps_warn(sum, NULL);
	return 0;
}

static int save_history(void *context, const struct format_options *options, struct period range,
			const char *path)
{
	const struct query *query = &((struct settings *)context)->query;
	struct query page = { .view = { path, .mode = query->view.mode,
					.format = format_by_name("html"), .options = *options },
			      .selection.filter = *options->filter,
			      .naming = query->naming,
			      .store_dir = query->store_dir };
	struct store_result result = {};
	int status = query_open_output(&page);

	status = status ?:
			  query_read_history(
				  &page,
				  &(struct time_range){ .since = range.since, .until = range.until },
				  &result);
	status = status ?: query_write(&page, NULL, &result);
	store_result_free(&result);
	page.selection.filter = (struct filter){ 0 }; /* its expressions are the screen's */
	page.naming = (struct naming){ 0 };
	query_free(&page);
	return status;
}

static int prepare_live(struct settings *settings, const struct option_result *given)
{
	struct agent_config *agent = &settings->live.agent;
	struct buffer *title = &settings->title;
	int status = live_settle(&settings->live, &settings->query.view,
				 &settings->query.selection.filter, given);

	agent->interval = agent->interval ?: SECOND;
	for (size_t i = 0; i < agent->pid_count; i++)
		buffer_printf(title, "%s%d", i ? "," : "pid ", agent->pids[i]);
	if (agent->command || agent->unit || agent->cgroup)
		buffer_append_string(title, agent->command ? agent->command[0] :
					    agent->unit	   ?:
							     agent->cgroup);
	buffer_append_string(title, agent->children ? " with children" :
				    title->size	    ? "" :
						      "all processes");
	return status;
}

static bool is_for_stored_samples(const char *option)
{
	return !strcmp(option, "pid") || !strcmp(option, "unit") || !strcmp(option, "lines") ||
	       !strcmp(option, "debuginfod");
}

/* Of the options of a live run, --pid and --unit become filters, and two name the frames. */
static int adapt_live_options(struct settings *settings, const struct option_result *given)
{
	const struct option_spec *tables[] = { live_target_options, live_sampling_options,
					       live_tuning_options };
	struct selection *selection = &settings->query.selection;
	struct naming *naming = &settings->query.naming;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct option_spec *spec = tables[i]; spec->name; spec++)
			if (option_source(given, spec->name) && !is_for_stored_samples(spec->name))
				return log_error(
					EXIT_USAGE,
					"--%s is for a live run: leave it out for a history or a file",
					spec->name);
	naming->debuginfod = settings->live.agent.debuginfod;
	naming->lines = settings->live.agent.lines;
	if (naming->lines && !naming->debuginfod && !naming->folders.values.count)
		return log_error(
			EXIT_USAGE,
			"--lines is for a live run, unless you give --debuginfod or --debug-dir too");
	selection->ids[LABEL_PID] = settings->live.pid_list;
	settings->live.pid_list = (struct pid_list){ 0 };
	selection->filter.by[LABEL_UNIT].text = settings->live.unit[0] ? settings->live.unit : NULL;
	return 0;
}

static int prepare_files(struct settings *settings, const struct option_result *given)
{
	struct query *query = &settings->query;
	struct filter *filter = &query->selection.filter;
	struct store_result result = {};
	int status;

	/* The screen can show all labels, and idle waits. */
	filter->merges = 0;
	filter->stalls = false;
	status = query_read_files(query, given->operands.items, given->operands.count, &result);
	if (!status) {
		status = source_add_profile(&settings->source, result.profile) ? EXIT_FAILURE : 0;
		result.profile = NULL;
	}
	store_result_free(&result);
	for (size_t i = 0; i < given->operands.count; i++)
		buffer_printf(&settings->title, "%s%s", i ? " + " : "", given->operands.items[i]);
	return status;
}

static int top(struct settings *settings, const struct option_result *given, bool has_command)
{
	struct query *query = &settings->query;
	bool is_history = query->since || query->until || query->store_dir;
	bool is_live = !is_history && (has_command || !given->operands.count);
	struct time_range range;
	int status;

	if (has_command && !given->operands.count)
		return log_error(EXIT_USAGE, "nothing follows '--': give the command to profile");
	if (is_history && given->operands.count)
		return log_error(
			EXIT_USAGE,
			"--since, --until and --store read a history: give no %s with them",
			has_command ? "command" : "file");
	if (query->sample_type && (is_live || is_history))
		return log_error(EXIT_USAGE,
				 "--sample-type is for files: give one, or leave it out");
	if (is_live && query->naming.folders.values.count)
		return log_error(
			EXIT_USAGE,
			"--debug-dir is for a history or a file: record one first, or give --debuginfod");
	status = is_live ? 0 : adapt_live_options(settings, given);
	status = status ?: query_parse_range(query->since, query->until, clock_wall(), &range);
	status = status ?: query_prepare(query, given, format_by_name("top"));
	if (!status && is_live)
		status = prepare_live(settings, given);
	if (!status && !isatty(STDOUT_FILENO))
		return log_error(
			EXIT_USAGE,
			"top needs a terminal: for a table in a pipe or a file, use '%s' in place of 'cprof top'",
			is_live ? "cprof -f top" : "cprof report -f top");
	if (!status && is_history) {
		settings->source.history =
			(struct store_query){ query->store_dir, .since = range.since,
					      .until = range.until,
					      .renamer = query->naming.renamer };
		buffer_append_string(&settings->title, query->store_dir);
	} else if (!status && !is_live) {
		status = prepare_files(settings, given);
	}
	status = status ?: view_check(&query->view, query->view.mode);
	if (status)
		return status;
	settings->source.history.mode = query->view.mode;
	if (mode_specs[query->view.mode].is_time)
		buffer_printf(&settings->title, ", %s mode", profile_mode_name(query->view.mode));
	status = screen_run(&(struct screen_config){
		&settings->source, is_live ? &settings->live.agent : NULL,
		settings->title.data ?: "", &query->selection.filter, query->view.options, settings,
		check_first, save_history });
	if (is_live)
		selection_warn_if_empty(&query->selection);
	return status;
}

int top_run(const struct option_command *command, int argc, char **argv)
{
	struct settings settings = { .live = live_defaults() };
	struct option_result given;
	int status = option_parse(command, argc, argv, &settings, &given);

	if (status == OPTION_CONTINUE)
		status = top(&settings, &given,
			     !strcmp(argv[argc - given.operands.count - 1], "--"));
	source_free(&settings.source);
	buffer_free(&settings.title);
	array_free(&settings.live.pid_list.pids);
	query_free(&settings.query);
	option_result_free(&given);
	return status;
}
