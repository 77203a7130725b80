#include "cli/naming.h"

#include "format/command.h"
#include "resolve/late/late_names.h"

#define FIELD(name) offsetof(struct naming, name)

const struct option_spec naming_options[] = {
	{ "debuginfod", 0, OPTION_FLAG, FIELD(debuginfod),
	  .help = "Name FILE@0xSTART frames from this host's debug files, debuginfod's cache, and the servers in DEBUGINFOD_URLS." },
	{ "lines", 0, OPTION_FLAG, FIELD(lines),
	  .help = "With --debuginfod or --debug-dir: add inlined frames and file:line too." },
	{ "debug-dir", 0, OPTION_LIST, FIELD(folders), "DIR",
	  .help = "Name FILE@0xSTART frames from the debug files or unstripped builds at any depth in DIR. Repeatable." },
	{},
};

int naming_open(struct naming *naming)
{
	const struct late_config config = { naming->folders.values.items,
					    naming->folders.values.count, naming->debuginfod,
					    naming->lines };

	if (!config.folder_count && !config.debuginfod)
		return 0;
	naming->renamer = late_names_open(&config);
	return naming->renamer ? 0 : EXIT_FAILURE;
}

void naming_append_options(struct buffer *out, const struct naming *naming)
{
	array_for_each(folder, &naming->folders.values)
		command_append_option(out, "debug-dir", *folder);
	if (naming->debuginfod)
		buffer_append_string(out, " --debuginfod");
	if (naming->renamer && naming->lines)
		buffer_append_string(out, " --lines");
}

void naming_close(struct naming *naming)
{
	late_names_close(naming->renamer);
	array_free(&naming->folders.values);
}
