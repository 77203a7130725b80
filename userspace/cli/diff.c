/* cprof diff: two files or ranges of the history, compared. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/fail_above.h"
#include "cli/query.h"
#include "format/read_error.h"
#include "query/unnamed_files.h"

#define RANGE_MARK ".."

struct operand {
	char *text;
	bool is_range;
	struct time_range range;
	struct store_result result;
};

struct settings {
	struct query query;
	double fail_above;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec diff_options[] = {
	{ "absolute", 0, OPTION_FLAG, FIELD(query.view.options.absolute),
	  .help = "Compare CPUs busy, or threads waiting, in place of shares. A ~ marks each change that is within the noise of sampling." },
	{ "fail-above", 0, OPTION_CUSTOM, FIELD(fail_above), "PERCENT", .parse = fail_above_parse,
	  .help = "Exit with status 3 if a function's self time grew by more than PERCENT of BEFORE's total, and beyond noise. Two files are compared by their total time; with a range or --absolute, per second." },
	{},
};

static const struct option_section sections[] = {
	{ "Samples, on both sides", query_options, FIELD(query) },
	{ NULL, query_file_options, FIELD(query) },
	{ NULL, selection_options, FIELD(query.selection) },
	{ "Names for stripped files", naming_options, FIELD(query.naming) },
	{ "Comparison", diff_options, 0 },
	{ "Output (default: a table on standard output)", view_options, FIELD(query.view) },
	{},
};

const struct option_command diff_command = {
	.program = "cprof",
	.verb = "diff",
	.usage = "cprof diff [OPTIONS] BEFORE AFTER",
	.summary = "Compare two files, or two ranges of the history.",
	.description =
		"BEFORE and AFTER are each a file, - for standard input, or START..END with times\n"
		"as 'cprof report --since' takes them. Four formats can compare: top lists the\n"
		"functions whose share changed most, json has the same rows, folded is for\n"
		"flamegraph.pl, and html is a red and blue flame graph. In lock mode, --by site\n"
		"or --by object compares the time waited at each call site or for each lock.",
	.examples = "cprof diff 2h..1h 1h..now\n"
		    "cprof diff --absolute 2h..1h 1h..now\n"
		    "cprof diff --fail-above 5 old.pb.gz new.pb.gz\n"
		    "cprof diff --unit nginx 02:50..03:00 03:05..03:15 -o change.html\n"
		    "cprof diff old.pb.gz new.pb.gz -f folded | flamegraph.pl > change.svg",
	.sections = sections,
	.operands = OPERANDS_FILES,
};

static int parse_operand(struct operand *operand, char *text, uint64_t now)
{
	char *mark = strstr(text, RANGE_MARK), *since;
	int status;

	operand->text = text;
	/* No time holds a slash, so "../missing" is told of as a file. */
	operand->is_range = mark && !strchr(text, '/') && access(text, F_OK);
	if (!operand->is_range)
		return 0;
	since = strndup(text, mark - text);
	if (!since)
		return log_error(EXIT_FAILURE, "out of memory");
	status = query_parse_range(since, mark + strlen(RANGE_MARK), now, &operand->range);
	free(since);
	return status;
}

static int parse_operands(const struct option_result *given, struct operand operands[2])
{
	uint64_t now = clock_wall();
	int status = 0;

	if (given->operands.count != 2)
		return log_error(
			EXIT_USAGE,
			"diff compares two profiles: give BEFORE and AFTER, each a file or a range such as 2h..1h");
	if (!strcmp(given->operands.items[0], "-") && !strcmp(given->operands.items[1], "-"))
		return log_error(
			EXIT_USAGE,
			"standard input can be read only once: give a file for the other side");
	for (size_t i = 0; i < 2 && !status; i++)
		status = parse_operand(&operands[i], given->operands.items[i], now);
	return status;
}

static int refuse_shared_step(const struct operand operands[2])
{
	const struct profile_info *a = profile_info(operands[0].result.profile);
	const struct profile_info *b = profile_info(operands[1].result.profile);

	if (!operands[0].is_range || !operands[1].is_range || a->start >= b->start + b->duration ||
	    b->start >= a->start + a->duration ||
	    !(operands[0].result.notes.was_widened || operands[1].result.notes.was_widened))
		return 0;
	return log_error(
		EXIT_FAILURE,
		"the history is too coarse there to tell these ranges apart: give longer ones, or ones further apart");
}

/* Files first: they tell the mode in which to read the history. */
static int read_operands(struct query *query, struct operand operands[2])
{
	int status = 0;

	for (size_t i = 0; i < 2 && !status; i++)
		if (!operands[i].is_range)
			status = query_read_files(query, &operands[i].text, 1, &operands[i].result);
	for (size_t i = 0; i < 2 && !status; i++)
		if (operands[i].is_range)
			status = query_read_history(query, &operands[i].range, &operands[i].result);
	return status ?: refuse_shared_step(operands);
}

static void warn_of_unnamed(enum side side, const char *file, double share)
{
	log_warning(
		"%s has no names for %.200s in %.0f%% of its stacks, but %s has, so the same code shows as gone and as new: give --debug-dir or --debuginfod, or record both with the same debug files",
		side == SIDE_BEFORE ? "BEFORE" : "AFTER", file, 100 * share,
		side == SIDE_BEFORE ? "AFTER" : "BEFORE");
}

static void warn_of_unknown_load(const struct operand *operand)
{
	if (!comparison_weight(operand->result.profile, BASIS_LOAD))
		log_warning(
			"%s does not tell its length or its sampling rate, so plain values are compared in place of loads: give pprof files that cprof recorded, or ranges of a history",
			strcmp(operand->text, "-") ? operand->text : "standard input");
}

/* Where the time is not known, plain values are compared. */
static int refuse_unlike_units(const struct profile *before, const struct profile *after,
			       enum basis basis)
{
	const struct unit *a = &profile_info(before)->unit, *b = &profile_info(after)->unit;

	if (comparison_of(before, after, basis).basis != BASIS_VALUES || unit_is_alike(a, b))
		return 0;
	return log_error(
		EXIT_FAILURE,
		"only shares of %s and of %s can be compared: leave out --absolute and --fail-above",
		unit_words(a, "samples").text, unit_words(b, "samples").text);
}

static int compare(struct settings *settings, bool may_fail, const struct operand operands[2])
{
	const struct view *view = &settings->query.view;
	const struct profile *before = operands[0].result.profile,
			     *after = operands[1].result.profile;
	bool absolute = view->options.absolute;
	bool per_second = absolute || operands[0].is_range || operands[1].is_range;
	enum basis basis = per_second ? BASIS_LOAD : BASIS_TIME;
	int status = absolute || may_fail ? refuse_unlike_units(before, after, basis) : 0, err;

	status = status ?: query_write(&settings->query, before, &operands[1].result);
	if (status)
		return status;
	for (size_t i = 0; i < 2 && (may_fail ? per_second : absolute); i++)
		warn_of_unknown_load(&operands[i]);
	err = unnamed_files_visit(before, after, warn_of_unnamed);
	if (err) {
		read_error_log(err, NULL);
		return EXIT_FAILURE;
	}
	return may_fail ? fail_above_check(settings->fail_above, basis, before, after,
					   &view->options) :
			  0;
}

static int diff(struct settings *settings, const struct option_result *given,
		struct operand operands[2])
{
	struct query *query = &settings->query;
	int status = parse_operands(given, operands);

	if (!status)
		status = query_prepare(query, given, format_by_name("top"));
	if (!status && !query->view.format->write_diff)
		status = log_error(EXIT_USAGE,
				   "%s can't show a comparison: give -f top, json, folded or html",
				   query->view.format->name);
	if (!status)
		status = query_open_output(query);
	if (!status)
		status = read_operands(query, operands);
	return status ?: compare(settings, option_source(given, "fail-above"), operands);
}

int diff_run(const struct option_command *command, int argc, char **argv)
{
	struct operand operands[2] = {};
	struct settings settings = { .query.is_diff = true };
	struct option_result given;
	int status = option_parse(command, argc, argv, &settings, &given);

	if (status == OPTION_CONTINUE)
		status = diff(&settings, &given, operands);
	store_result_free(&operands[0].result);
	store_result_free(&operands[1].result);
	query_free(&settings.query);
	option_result_free(&given);
	return status;
}
