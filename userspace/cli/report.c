/* cprof report: one profile out of the history, or out of files. */
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/query.h"

static const struct option_section sections[] = {
	{ "Samples (default: the whole history)", query_range_options, 0 },
	{ NULL, query_options, 0 },
	{ NULL, query_file_options, 0 },
	{ NULL, selection_options, offsetof(struct query, selection) },
	{ "Names for stripped files", naming_options, offsetof(struct query, naming) },
	{ "Output (default: bpftrace text on standard output)", view_options,
	  offsetof(struct query, view) },
	{},
};

const struct option_command report_command = {
	.program = "cprof",
	.verb = "report",
	.usage = "cprof report [OPTIONS] [FILE...]",
	.summary = "Read the history, or saved profiles.",
	.description =
		"A FILE holds pprof, or folded, bpftrace or perf script text; - is standard\n"
		"input. Several are summed. Without one, the history is read.\n" QUERY_TIME_HELP,
	.examples = "cprof report --since 03:05 --until 03:15 -o incident.html\n"
		    "cprof report --since 10m --by process -f top\n"
		    "cprof report --since 03:05 --until 03:15 --stalls -f top\n"
		    "cprof report --since 1h --unit nginx |\n"
		    "    stackcollapse-bpftrace.pl | flamegraph.pl > nginx.svg\n"
		    "cprof report a.folded b.pb.gz --grep malloc -o sum.html",
	.sections = sections,
	.operands = OPERANDS_FILES,
};

static int report(struct query *query, const struct option_result *given,
		  struct store_result *result)
{
	size_t file_count = given->operands.count;
	struct time_range range;
	int status;

	if (file_count && (query->since || query->until))
		return log_error(
			EXIT_USAGE,
			"--since and --until are for a history, and '%s' was taken for a file: give a history's folder to --store, and put a time of several words in quotes",
			given->operands.items[0]);
	status = query_parse_range(query->since, query->until, clock_wall(), &range);
	if (!status)
		status = query_prepare(query, given, format_at(0));
	if (!status)
		status = query_open_output(query);
	if (!status)
		status = file_count ? query_read_files(query, given->operands.items, file_count,
						       result) :
				      query_read_history(query, &range, result);
	status = status ?: query_write(query, NULL, result);
	if (!status && !file_count && query->view.format == format_at(0) && !query->view.path &&
	    !option_source(given, "format") && isatty(STDOUT_FILENO))
		log_info(
			"those were raw stacks: try 'cprof report -f top', 'cprof timeline' or 'cprof explain'");
	return status;
}

int report_run(const struct option_command *command, int argc, char **argv)
{
	struct query query = {};
	struct store_result result = {};
	struct option_result given;
	int status = option_parse(command, argc, argv, &query, &given);

	if (status == OPTION_CONTINUE)
		status = report(&query, &given, &result);
	store_result_free(&result);
	query_free(&query);
	option_result_free(&given);
	return status;
}
