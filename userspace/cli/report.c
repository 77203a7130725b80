/* cprof report: one profile out of the history, or out of files. */
#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/query.h"

struct settings {
	struct query query;
	const char *since, *until;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec time_options[] = {
	{ "since", 0, OPTION_TEXT, FIELD(since), "T",
	  .help = "From T on. Default: the start of the history." },
	{ "until", 0, OPTION_TEXT, FIELD(until), "T", .help = "Up to T. Default: its end." },
	{},
};

static const struct option_section sections[] = {
	{ "Samples", time_options, 0 },
	{ NULL, query_options, FIELD(query) },
	{ NULL, selection_options, FIELD(query.selection) },
	{ "Output (default: bpftrace text on standard output)", view_options, FIELD(query.view) },
	{},
};

const struct option_command report_command = {
	.program = "cprof",
	.verb = "report",
	.usage = "cprof report [OPTIONS] [FILE...]",
	.summary = "Read the history, or saved profiles.",
	.description =
		"A FILE holds pprof, folded or bpftrace text; - is standard input. Several are\n"
		"summed. Without one, the history is read.\n"
		"T is 10m (ago), 14:05, 2026-12-25 14:05, 2026-12-25T14:05Z, @1798000000,\n"
		"yesterday or now.",
	.examples = "cprof report --since 03:05 --until 03:15 -o incident.html\n"
		    "cprof report --since 10m --by process -f top\n"
		    "cprof report --since 03:05 --until 03:15 --stalls -f top\n"
		    "cprof report --since 1h --unit nginx |\n"
		    "    stackcollapse-bpftrace.pl | flamegraph.pl > nginx.svg\n"
		    "cprof report a.folded b.pb.gz --grep malloc -o sum.html",
	.sections = sections,
	.operands = OPERANDS_FILES,
};

static int report(struct settings *settings, const struct option_result *given,
		  struct store_result *result)
{
	struct query *query = &settings->query;
	size_t file_count = given->operands.count;
	struct time_range range;
	int status;

	if (file_count && (settings->since || settings->until))
		return log_error(
			EXIT_USAGE,
			"--since and --until are for a history, not for files: give its folder to --store");
	status = query_parse_range(settings->since, settings->until, clock_wall(), &range);
	if (!status)
		status = query_prepare(query, given, format_at(0));
	if (!status)
		status = query_open_output(query);
	if (!status)
		status = file_count ? query_read_files(query, given->operands.items, file_count,
						       result) :
				      query_read_history(query, &range, result);
	return status ? status : query_write(query, NULL, result);
}

int report_run(const struct option_command *command, int argc, char **argv)
{
	struct settings settings = {};
	struct store_result result = {};
	struct option_result given;
	int status = option_parse(command, argc, argv, &settings, &given);

	if (status == OPTION_CONTINUE)
		status = report(&settings, &given, &result);
	store_result_free(&result);
	query_free(&settings.query);
	option_result_free(&given);
	return status;
}
