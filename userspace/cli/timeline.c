/* cprof timeline: the load of the history, a row for each step of time. */
#include "query/timeline.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/options/parse.h"
#include "cli/commands.h"
#include "cli/question.h"
#include "format/caption.h"
#include "format/json.h"
#include "format/read_error.h"

#define PIPE_ROWS 40
#define PIPE_COLUMNS 120
#define MIN_ROWS 12
#define LINES_AROUND_ROWS 5
#define BAR_WIDTH 20
#define LEAST_SHARE 20 /* a root with less than 1 in so many of a row is not named */

struct settings {
	struct question question;
	uint64_t step;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec own_options[] = {
	{ "step", 0, OPTION_TIME, FIELD(step), "TIME", .min = 10 * MILLISECOND, .max = 36500 * DAY,
	  .help = "A row for each TIME, such as 10s or 1h. Default: the shortest round step that fits the terminal." },
	{ "limit", 0, OPTION_NUMBER, FIELD(question.query.view.options.limit), "N", .min = 1,
	  .help = "At most N rows: a longer step, or with --step the last N." },
	{},
};

static const struct option_section sections[] = {
	{ "Samples (default: the whole history)", query_range_options, FIELD(question.query) },
	{ NULL, query_options, FIELD(question.query) },
	{ NULL, view_mode_options, FIELD(question.query.view) },
	{ NULL, selection_options, FIELD(question.query.selection) },
	{ "Names for stripped files", naming_options, FIELD(question.query.naming) },
	{ "Output (default: text on standard output)", own_options, 0 },
	{ NULL, question_view_options, FIELD(question) },
	{},
};

const struct option_command timeline_command = {
	.program = "cprof",
	.verb = "timeline",
	.usage = "cprof timeline [OPTIONS]",
	.summary = "Show the load of the history over time.",
	.description =
		"Each row has the CPUs that were busy, or the threads that were waiting: their\n"
		"mean, the peak of one interval, a bar of both, and who had most.\n" QUERY_TIME_HELP,
	.examples = "cprof timeline --since 6h\n"
		    "cprof timeline --since 03:00 --until 03:20 --step 10s --by thread\n"
		    "cprof timeline --since 1d --unit nginx --stalls",
	.sections = sections,
};

static void append_json(struct question *question, const struct timeline *timeline, size_t first)
{
	const struct profile_info *span = profile_info(timeline->profile);
	struct buffer *out = &question->answer;

	question_open_json(question, "timeline", span,
			   profile_string(timeline->profile, span->host));
	json_real(out, "step", (double)timeline->step / SECOND);
	json_open(out, "rows", '[');
	for (const struct timeline_row *row = timeline->rows.items + first;
	     row < timeline->rows.items + timeline->rows.count; row++) {
		json_open(out, NULL, '{');
		json_period(out, row->start, row->end);
		json_bool(out, "gap", !row->recorded);
		json_real(out, "recorded", (double)row->recorded / SECOND);
		json_real(out, "missing", (double)row->missing / SECOND);
		if (row->recorded) {
			json_real(out, "mean", timeline_load(row, row->time));
			json_real(out, "peak", row->peak);
		} else {
			json_string(out, "mean", NULL);
			json_string(out, "peak", NULL);
		}
		json_open(out, "busiest", '[');
		for (size_t i = 0; i < TIMELINE_BUSIEST && row->busiest[i].time; i++) {
			json_open(out, NULL, '{');
			json_string(out, "name",
				    roots_name(&timeline->roots, row->busiest[i].root));
			json_real(out, "load", timeline_load(row, row->busiest[i].time));
			json_close(out, '}');
		}
		json_close(out, ']');
		json_close(out, '}');
	}
	buffer_append_string(out, "]}\n");
}

/* What the rows' texts share. */
struct layout {
	size_t time_first, time_size; /* the part of a spelled time that is shown */
	int load_width;
	double highest;
	size_t columns;
};

static void append_bar(struct buffer *out, const struct layout *layout,
		       const struct timeline_row *row)
{
	double scale = layout->highest > 0 ? BAR_WIDTH / layout->highest : 0;
	long mean = lround(timeline_load(row, row->time) * scale), peak = lround(row->peak * scale);

	for (long i = 0; i < BAR_WIDTH; i++)
		buffer_append_byte(out, i < mean ? '#' : (i < peak ? '-' : ' '));
}

static void append_busiest(struct buffer *out, const struct timeline *timeline,
			   const struct timeline_row *row, size_t most)
{
	for (size_t i = 0;
	     i < TIMELINE_BUSIEST && row->busiest[i].time > (i ? row->time / LEAST_SHARE : 0);
	     i++) {
		size_t size = out->size;

		buffer_printf(out, "%s%s %.2f", i ? ", " : "  ",
			      roots_name(&timeline->roots, row->busiest[i].root),
			      timeline_load(row, row->busiest[i].time));
		if (i && out->size > most) {
			buffer_resize(out, size);
			return;
		}
	}
}

static void append_row(struct buffer *out, const struct timeline *timeline,
		       const struct layout *layout, const struct timeline_row *row)
{
	size_t most = out->size + layout->columns;

	buffer_printf(out, "%.*s  ", (int)layout->time_size,
		      time_parse_spell(row->start).text + layout->time_first);
	if (!row->recorded) {
		buffer_append_string(out, "(gap: no data");
		if (row->end - row->start != timeline->step)
			buffer_printf(out, " until %s", time_parse_spell(row->end).text);
		buffer_append_string(out, ")\n");
		return;
	}
	buffer_printf(out, "%*.2f  %*.2f  ", layout->load_width, timeline_load(row, row->time),
		      layout->load_width, row->peak);
	append_bar(out, layout, row);
	if (row->missing >= SECOND) {
		buffer_append_string(out, "  (gap of ");
		caption_append_duration(out, row->missing / MICROSECOND);
		buffer_append_byte(out, ')');
	}
	append_busiest(out, timeline, row, most);
	while (!out->error && out->data[out->size - 1] == ' ')
		buffer_resize(out, out->size - 1);
	buffer_append_byte(out, '\n');
}

static void append_text(struct question *question, const struct timeline *timeline, size_t first)
{
	const struct profile_info *span = profile_info(timeline->profile);
	const struct timeline_row *rows = timeline->rows.items, *end = rows + timeline->rows.count;
	size_t day = strlen("2026-12-25 "), minute = strlen("2026-12-25 14:05");
	struct layout layout = { .columns = question->window.ws_col ?: PIPE_COLUMNS };
	struct buffer *out = &question->answer;

	if (!strncmp(time_parse_spell(rows[first].start).text,
		     time_parse_spell(end[-1].end - 1).text, day))
		layout.time_first = day;
	layout.time_size =
		minute + (timeline->step % MINUTE ? strlen(":00") : 0) - layout.time_first;
	for (const struct timeline_row *row = rows + first; row < end; row++)
		layout.highest = MAX(layout.highest, row->peak);
	layout.load_width = snprintf(NULL, 0, "%.2f", layout.highest);
	buffer_printf(out, "%s%s", mode_specs[span->mode].is_time ? "Threads" : "CPUs busy",
		      !mode_specs[span->mode].is_time	      ? "" :
		      question->query.selection.filter.stalls ? " stalled" :
								" waiting");
	caption_append_place(out, timeline->profile);
	buffer_printf(out, ", in steps of %s\n\n%-*s  %*s  %*s  %-*s  BUSIEST\n",
		      parse_spell_duration(timeline->step).text, (int)layout.time_size, "TIME",
		      layout.load_width, "MEAN", layout.load_width, "PEAK", BAR_WIDTH, "");
	for (const struct timeline_row *row = rows + first; row < end; row++)
		append_row(out, timeline, &layout, row);
}

static int show_timeline(struct settings *settings, struct timeline *timeline)
{
	struct question *question = &settings->question;
	const struct store_query *request = &question->request;
	size_t limit = question->query.view.options.limit, rows = PIPE_ROWS, first = 0;
	bool has_range = request->since || request->until != NEVER;

	timeline->roots.by = question->query.view.options.by;
	if (timeline_read(timeline, request))
		return EXIT_FAILURE;
	store_scan_tell_losses(request, &timeline->notes);
	if (!timeline->intervals.count ||
	    (!timeline->has_samples && query_names_someone(&question->query)))
		return query_refuse_empty(&question->query, request);
	query_warn_of_late_start(request, &timeline->notes, &timeline->intervals.items[0].info);
	if (question->window.ws_row)
		rows = MAX(question->window.ws_row - LINES_AROUND_ROWS, MIN_ROWS);
	if (timeline_make_rows(timeline,
			       settings->step ?: timeline_choose_step(timeline, limit ?: rows),
			       has_range ? MIN(request->until, question->now) : 0)) {
		read_error_log(-ENOMEM, request->dir);
		return EXIT_FAILURE;
	}
	if (limit && timeline->rows.count > limit && settings->step)
		first = timeline->rows.count - limit;
	else if (limit)
		timeline->rows.count = MIN(timeline->rows.count, limit);
	(question->format ? append_json : append_text)(question, timeline, first);
	return question_answer(question, timeline->profile);
}

int timeline_run(const struct option_command *command, int argc, char **argv)
{
	struct settings settings = {};
	struct timeline timeline = {};
	struct option_result given;
	int status = option_parse(command, argc, argv, &settings, &given);

	if (status == OPTION_CONTINUE)
		status = question_prepare(&settings.question, &given) ?:
				 show_timeline(&settings, &timeline);
	timeline_free(&timeline);
	question_free(&settings.question);
	option_result_free(&given);
	return status;
}
