#include "cli/selection.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

#define FIELD(name) offsetof(struct selection, name)

/* selection_options_init() fills the gap. */
struct option_spec selection_options[] = {
	[LABEL_PUBLIC_COUNT] = { "grep", 0, OPTION_TEXT, FIELD(patterns[FILTER_GREP]), "REGEX",
				 .once = true,
				 .help = "Keep the samples with a frame that matches this extended regular expression." },
	{ "exclude", 0, OPTION_TEXT, FIELD(patterns[FILTER_EXCLUDE]), "REGEX", .once = true,
	  .help = "Leave out the samples with a frame that matches it." },
	{ "stalls", 0, OPTION_FLAG, FIELD(filter.stalls),
	  .help = "Leave out threads that wait for work, as in epoll, sleeps and condition variables. The table then lists the program's calls. Without --mode, it implies offcpu." },
	{},
};

void selection_options_init(void)
{
	static const enum label order[LABEL_PUBLIC_COUNT] = { LABEL_PID,     LABEL_UNIT,
							      LABEL_PROCESS, LABEL_COMM,
							      LABEL_THREAD,  LABEL_CONTAINER,
							      LABEL_POD };

	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		const struct label_spec *spec = &label_specs[order[i]];

		selection_options[i] = (struct option_spec){
			label_option(order[i]),
			spec->letter,
			spec->is_number ? OPTION_CUSTOM : OPTION_TEXT,
			spec->is_number ? FIELD(ids[order[i]]) : FIELD(filter.by[order[i]].text),
			spec->argument,
			spec->help,
			.parse = spec->is_number ? pid_list_parse : NULL,
			.once = !spec->is_number,
		};
	}
}

int selection_settle(struct selection *selection)
{
	struct filter *filter = &selection->filter;
	const char *comm = filter->by[LABEL_COMM].text;
	int err = 0;

	filter->census = &selection->census;
	for (enum label label = 0; label < LABEL_COUNT; label++) {
		filter->by[label].numbers = (const uint32_t *)selection->ids[label].pids.items;
		filter->by[label].count = selection->ids[label].pids.count;
	}
	if (comm && strlen(comm) > COMM_MAX_LENGTH)
		log_warning(
			"the kernel keeps only %d bytes of a thread's name, so --comm matches every thread whose name starts with '%.*s'",
			COMM_MAX_LENGTH, COMM_MAX_LENGTH, comm);
	for (enum filter_pattern which = 0; !err && which < FILTER_PATTERNS; which++)
		if (selection->patterns[which])
			err = filter_set_pattern(filter, which, selection->patterns[which]);
	if (err)
		return err == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	return 0;
}

int selection_refuse(struct selection *selection, const char *format, ...)
{
	struct buffer others = { 0 };
	char start[1024];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(start, sizeof(start), format, args);
	va_end(args);
	census_describe(&selection->census, &selection->filter, &others);
	log_error(0, "%s%s", start, others.data ?: "");
	buffer_free(&others);
	return EXIT_FAILURE;
}

void selection_warn_if_empty(struct selection *selection)
{
	struct buffer others = { 0 };

	if (!selection->census.is_closed)
		census_describe(&selection->census, &selection->filter, &others);
	if (others.size)
		log_warning("no samples match: loosen the filters%s", others.data);
	buffer_free(&others);
}

void selection_free(struct selection *selection)
{
	filter_free(&selection->filter);
	census_free(&selection->census);
	for (enum label label = 0; label < LABEL_COUNT; label++)
		array_free(&selection->ids[label].pids);
}
