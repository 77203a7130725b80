/* cprof diff: two files or ranges of the history, compared. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/query.h"

#define RANGE_MARK ".."

struct operand {
	char *text;
	bool is_range;
	struct time_range range;
	struct store_result result;
};

static const struct option_section sections[] = {
	{ "Samples, on both sides", query_options, 0 },
	{ NULL, selection_options, offsetof(struct query, selection) },
	{ "Output (default: a table on standard output)", view_options,
	  offsetof(struct query, view) },
	{},
};

const struct option_command diff_command = {
	.program = "cprof",
	.verb = "diff",
	.usage = "cprof diff [OPTIONS] BEFORE AFTER",
	.summary = "Compare two files, or two ranges of the history.",
	.description =
		"BEFORE and AFTER are each a file, - for standard input, or START..END with times\n"
		"as 'cprof report --since' takes them. Three formats can compare: top lists the\n"
		"functions whose share changed most, folded is for flamegraph.pl, and html is a\n"
		"red and blue flame graph. In lock mode, --by site or --by object compares the\n"
		"time waited at each call site or for each lock.",
	.examples = "cprof diff 2h..1h 1h..now\n"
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
	return status;
}

static int diff(struct query *query, const struct option_result *given, struct operand operands[2])
{
	int status = parse_operands(given, operands);

	if (!status)
		status = query_prepare(query, given, format_by_name("top"));
	if (!status && !query->view.format->write_diff)
		status = log_error(EXIT_USAGE,
				   "%s can't show a comparison: give -f top, folded or html",
				   query->view.format->name);
	if (!status)
		status = query_open_output(query);
	if (!status)
		status = read_operands(query, operands);
	return status ? status :
			query_write(query, operands[0].result.profile, &operands[1].result);
}

int diff_run(const struct option_command *command, int argc, char **argv)
{
	struct operand operands[2] = {};
	struct query query = {};
	struct option_result given;
	int status = option_parse(command, argc, argv, &query, &given);

	if (status == OPTION_CONTINUE)
		status = diff(&query, &given, operands);
	store_result_free(&operands[0].result);
	store_result_free(&operands[1].result);
	query_free(&query);
	option_result_free(&given);
	return status;
}
