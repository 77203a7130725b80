#include "cli/question.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "format/json.h"

#define VIEW(name) offsetof(struct question, query.view.name)

OPTION_CHOICES(format_name, "text", "json")

const struct option_spec question_view_options[] = {
	{ "output", 'o', OPTION_TEXT, VIEW(path), "FILE", .help = "Write to FILE." },
	{ "format", 'f', OPTION_CHOICE, offsetof(struct question, format), "text|json",
	  .choice = format_name, .help = "With json: the same rows, for scripts." },
	{ "by", 0, OPTION_CHOICE, VIEW(by_index), "KEY", .choice = view_label_name,
	  .help = "Who is named: process (default), comm, pid, thread, unit, container or pod." },
	{},
};

int question_prepare(struct question *question, const struct option_result *given)
{
	struct query *query = &question->query;
	struct view *view = &query->view;
	const struct format *format = format_by_name(question->format ? "json" : "top");
	struct time_range range;
	int status;

	question->now = clock_wall();
	view->format_index = (int)(format - format_at(0));
	view->options.by = GROUP_LABEL + LABEL_PROCESS;
	status = query_parse_range(query->since, query->until, question->now, &range) ?:
			 query_prepare(query, given, format);
	if (status)
		return status;
	if (view->format != format)
		return log_error(
			EXIT_USAGE,
			"%s would hold text, not %s: for that, give its range to 'cprof report'",
			view->path, view->format->name);
	question->request = (struct store_query){ query->store_dir,
						  view->mode,
						  range.since,
						  range.until,
						  &query->selection.filter,
						  .detail = DETAIL_LOAD,
						  .renamer = query->naming.renamer };
	if (!view->path || !strcmp(view->path, "-"))
		(void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &question->window);
	return view_check(view, view->mode) ?: query_open_output(query);
}

void question_open_json(struct question *question, const char *kind,
			const struct profile_info *span, const char *host)
{
	struct buffer *out = &question->answer;

	json_open_answer(out, kind, span->mode, &question->query.view.options);
	json_string(out, "host", *host ? host : NULL);
	json_period(out, span->start, span->start + span->duration);
	json_open(out, "units", '{');
	json_string(out, "load", mode_specs[span->mode].load_unit);
	json_string(out, "time", "seconds");
	json_close(out, '}');
}

int question_answer(struct question *question, const struct profile *profile)
{
	int err = output_sink_write_text(question->query.sink, profile, &question->answer);

	return err && err != -EPIPE ? EXIT_FAILURE : 0;
}

void question_free(struct question *question)
{
	query_free(&question->query);
	buffer_free(&question->answer);
}
