/* cprof explain: what was unusual in a range of the history, and which code did it. */
#include "query/explain.h"

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/next_command.h"
#include "format/caption.h"
#include "format/json.h"
#include "format/read_error.h"

#define DEFAULT_RANGE HOUR
#define DEFAULT_LIMIT 10

#define VIEW(name) offsetof(struct question, query.view.name)

static const struct option_spec own_options[] = {
	{ "limit", 0, OPTION_NUMBER, VIEW(options.limit), "N", .min = 1,
	  .help = "At most N findings. Default 10, and in JSON all." },
	{ "frames", 0, OPTION_CHOICE, VIEW(frames_index), "all|program", .choice = view_frames_name,
	  .help = "With all: keep an interpreter's own native frames in the call path. Default program." },
	{},
};

static const struct option_section sections[] = {
	{ "Samples (default: the last hour, of the CPU and of stalls)", query_range_options,
	  offsetof(struct question, query) },
	{ NULL, query_options, offsetof(struct question, query) },
	{ NULL, view_mode_options, offsetof(struct question, query.view) },
	{ NULL, selection_options, offsetof(struct question, query.selection) },
	{ "Names for stripped files", naming_options, offsetof(struct question, query.naming) },
	{ "Output (default: text on standard output)", own_options, 0 },
	{ NULL, question_view_options, 0 },
	{},
};

const struct option_command explain_command = {
	.program = "cprof",
	.verb = "explain",
	.usage = "cprof explain [OPTIONS]",
	.summary = "Find what was unusual in the history, and which code did it.",
	.description =
		"It lists the periods that stand out from the time before them, largest first:\n"
		"spikes, lasting steps, changes of what runs, and stalls where waits are\n"
		"recorded. The exit status is 0 whether or not it finds any.\n" QUERY_TIME_HELP,
	.examples = "cprof explain --since 6h\n"
		    "cprof explain --since 03:05 --until 03:15 --unit billing\n"
		    "cprof explain --since 1d -f json | jq '.rows[0].path'",
	.sections = sections,
};

static const struct profile *profile_of(const struct finding *finding)
{
	return finding->tracks->profile;
}

static const struct mode_spec *mode_of(const struct finding *finding)
{
	return &mode_specs[profile_info(profile_of(finding))->mode];
}

/* With no line: the path is one of functions. */
static const char *name_at(const struct finding *finding, size_t place)
{
	return profile_string(profile_of(finding),
			      profile_frame(profile_of(finding), finding->path.items[place])->name);
}

static struct wait_stack path_of(const struct finding *finding)
{
	return (struct wait_stack){ profile_of(finding), finding->path.items, finding->path.count };
}

/*
 * The program's innermost function with its caller and its callee, the leaf, and the function that
 * changed with its caller, unless those two only start a thread.
 */
static bool is_landmark(const struct finding *finding, size_t own, size_t place)
{
	if (!place || place == own || place + 1 == own)
		return true;
	return (place == own + 1 || place - finding->anchor <= 1) &&
	       (place < own || wait_site_is_own(path_of(finding), place));
}

static void append_path(struct buffer *out, const struct finding *finding)
{
	size_t own = wait_site_of_call(path_of(finding), false).own;
	bool has_started = false, was_shown = true;

	own = own < finding->path.count ? own : 0;
	for (size_t place = finding->path.count; place--;) {
		/* One name takes little more room than the dots. */
		bool is_shown = is_landmark(finding, own, place) ||
				(has_started && was_shown && is_landmark(finding, own, place - 1));

		if (is_shown && has_started)
			buffer_append_string(out, was_shown ? " > " : " > ... > ");
		if (is_shown)
			spelling_append_name(out, name_at(finding, place), ESCAPE_TERMINAL);
		has_started |= is_shown;
		was_shown = is_shown;
	}
}

static void append_load(struct buffer *out, const char *before, double load)
{
	buffer_printf(out, "%s%.*f", before, fabs(load) < 0.95 && load != 0 ? 2 : 1, fabs(load));
}

static void append_who(struct buffer *out, const struct finding *finding)
{
	const struct label_spec *by = group_label(finding->tracks->roots.by);
	const uint32_t *labels = finding->labels.of;

	buffer_append_string(out, roots_name(&finding->tracks->roots, finding->root));
	if (labels[LABEL_THREAD] && by != &label_specs[LABEL_THREAD])
		buffer_printf(out, ", thread %u", labels[LABEL_THREAD]);
	else if (labels[LABEL_PID] && !by->is_number)
		buffer_printf(out, ", pid %u", labels[LABEL_PID]);
}

static void append_finding(struct question *question, const struct finding *finding)
{
	const struct finding *replaced = finding->replaces;
	struct buffer *out = &question->answer;

	buffer_printf(out, "%s to %s   ", next_command_spell(finding->start, question->now).text,
		      next_command_spell(finding->end, finding->start).text);
	append_load(out, finding->load < 0 ? "-" : "+", finding->load);
	buffer_printf(out, " %s ", mode_of(finding)->load_unit);
	append_load(out, "(usually ", finding->usual);
	buffer_append_string(out, ")   ");
	append_who(out, finding);
	buffer_append_string(out, finding->is_open ? ", and it goes on\n" : "\n");
	if (finding->path.count) {
		buffer_printf(out, "    %.0f%% of it in   ", 100 * finding->share);
		append_path(out, finding);
		if (mode_of(finding)->is_time)
			buffer_printf(out, "   [%s]", wait_kind_name(finding->kind));
		buffer_append_byte(out, '\n');
	}
	if (replaced) {
		buffer_append_string(out, "    in place of    ");
		if (replaced->root != finding->root || !replaced->path.count)
			buffer_printf(out, "%s%s",
				      roots_name(&replaced->tracks->roots, replaced->root),
				      replaced->path.count ? ": " : "");
		append_path(out, replaced);
		append_load(out, "   -", replaced->load);
		buffer_printf(out, " %s\n", mode_of(finding)->load_unit);
	}
	buffer_append_string(out, "    ");
	next_command_append(out, question, finding);
	buffer_append_byte(out, '\n');
}

static void append_calm(struct buffer *out, const struct explanation *explanation,
			const struct profile_info *span)
{
	size_t cells = 0;
	mode_set told = 0;

	buffer_append_string(out, "nothing unusual, ");
	caption_append_time(out, span);
	for (size_t i = 0; i < explanation->source_count; i++) {
		const struct explain_source *source = &explanation->sources[i];
		enum profile_mode mode = profile_info(source->tracks.profile)->mode;

		if (mode_set_has(told, mode))
			continue;
		append_load(out, told ? " and " : ": ", source->load);
		buffer_append_string(out,
				     mode_specs[mode].is_time ? " threads stalled" : " CPUs busy");
		cells = MAX(cells, source->tracks.cells.count);
		told |= 1U << mode;
	}
	if (cells < 2 * CHANGES_MIN_BEFORE)
		buffer_append_string(out,
				     ", but there is too little history to tell what is usual");
	buffer_append_byte(out, '\n');
}

static void append_text(struct question *question, const struct explanation *explanation,
			const struct profile_info *span)
{
	size_t count = explanation->ranked.count;
	size_t shown = MIN(count, question->query.view.options.limit ?: DEFAULT_LIMIT);

	for (size_t i = 0; i < shown; i++) {
		buffer_append_string(&question->answer, i ? "\n" : "");
		append_finding(question, explanation->ranked.items[i]);
	}
	if (shown < count)
		buffer_printf(&question->answer, "\n(and %zu smaller: raise --limit to see them)\n",
			      count - shown);
	if (!count)
		append_calm(&question->answer, explanation, span);
}

static void append_json_cause(struct buffer *out, const struct finding *finding)
{
	json_real(out, "change", finding->load);
	json_string(out, "root", roots_name(&finding->tracks->roots, finding->root));
	for (enum label label = 0; label < LABEL_PUBLIC_COUNT; label++) {
		if (label_specs[label].is_number && finding->labels.of[label])
			json_integer(out, label_specs[label].name, finding->labels.of[label]);
		else if (label_specs[label].is_number)
			json_string(out, label_specs[label].name, NULL);
	}
	json_open(out, "path", '[');
	for (size_t place = finding->path.count; place--;)
		json_string(out, NULL, name_at(finding, place));
	json_close(out, ']');
	json_real(out, "path_percent", finding->path.count ? 100 * finding->share : 0);
	json_string(out, "wait", mode_of(finding)->is_time ? wait_kind_name(finding->kind) : NULL);
}

static void append_json_row(struct question *question, const struct finding *finding)
{
	struct buffer *out = &question->answer, command = { 0 };

	json_open(out, NULL, '{');
	json_period(out, finding->start, finding->end);
	json_bool(out, "goes_on", finding->is_open);
	json_string(out, "mode", mode_of(finding)->name);
	json_string(out, "unit", mode_of(finding)->load_unit);
	json_real(out, "usual", finding->usual);
	append_json_cause(out, finding);
	if (finding->replaces) {
		json_open(out, "in_place_of", '{');
		append_json_cause(out, finding->replaces);
		json_close(out, '}');
	} else {
		json_string(out, "in_place_of", NULL);
	}
	next_command_append(&command, question, finding);
	json_take_string(out, "command", &command);
	json_close(out, '}');
}

static void append_json(struct question *question, const struct explanation *explanation,
			const struct profile_info *span, const struct profile *profile)
{
	struct buffer *out = &question->answer;

	question_open_json(question, "explain", span, profile_string(profile, span->host));
	json_open(out, "rows", '[');
	for (size_t i = 0;
	     i < MIN(explanation->ranked.count, question->query.view.options.limit ?: SIZE_MAX);
	     i++)
		append_json_row(question, explanation->ranked.items[i]);
	buffer_append_string(out, "]}\n");
}

/* Without --mode: the CPU, and the stalls of the first mode of waits that the range has. */
static int read_modes(struct question *question, struct explanation *explanation)
{
	struct store_query request = question->request;
	struct filter filter = *request.filter;
	bool is_chosen = question->query.mode_source || filter.stalls;

	/* A finding names its thread. */
	filter.merges &= ~(1U << LABEL_PID | 1U << LABEL_THREAD);
	request.filter = &filter;
	for (; request.mode < PROFILE_MODE_COUNT; request.mode++) {
		size_t count = explanation->source_count;

		filter.stalls = mode_specs[request.mode].is_time;
		if (explain_add(explanation, &request))
			return EXIT_FAILURE;
		if (is_chosen || (filter.stalls && explanation->source_count > count))
			break;
	}
	return 0;
}

static int explain(struct question *question, struct explanation *explanation)
{
	struct store_query *request = &question->request;
	const struct explain_source *first = &explanation->sources[0];
	bool has_samples = false;
	struct profile_info span;

	if (!question->query.since) {
		request->since = MIN(request->until, question->now);
		request->since -= MIN(request->since, DEFAULT_RANGE);
	}
	explanation->by = question->query.view.options.by;
	explanation->shows_all_frames = question->query.view.options.frames == FRAMES_ALL;
	if (read_modes(question, explanation))
		return EXIT_FAILURE;
	for (size_t i = 0; i < explanation->source_count; i++)
		has_samples |= explanation->sources[i].tracks.all.count > 0;
	if (!explanation->source_count || (!has_samples && query_names_someone(&question->query)))
		return query_refuse_empty(&question->query, request);
	if (explain_rank(explanation)) {
		read_error_log(-ENOMEM, request->dir);
		return EXIT_FAILURE;
	}
	span = (struct profile_info){ profile_info(first->tracks.profile)->mode, first->start,
				      first->end - first->start, .host = first->tracks.host };
	request->mode = span.mode;
	request->detail = DETAIL_FUNCTIONS;
	store_scan_tell_losses(request, &first->tracks.notes);
	if (question->format)
		append_json(question, explanation, &span, first->tracks.profile);
	else
		append_text(question, explanation, &span);
	return question_answer(question, first->tracks.profile);
}

int explain_run(const struct option_command *command, int argc, char **argv)
{
	struct explanation explanation = {};
	struct question question = {};
	struct option_result given;
	int status = option_parse(command, argc, argv, &question, &given);

	if (status == OPTION_CONTINUE)
		status = question_prepare(&question, &given) ?: explain(&question, &explanation);
	explain_free(&explanation);
	question_free(&question);
	option_result_free(&given);
	return status;
}
