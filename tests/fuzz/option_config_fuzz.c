/* A file of settings, with an option of each type. */
#include <stdlib.h>

#include "base/macros.h"
#include "base/options/option_internal.h"
#include "cli/pid_list.h"
#include "cli/view.h"

struct settings {
	struct view view;
	struct pid_list pid_list;
	struct option_list list;
	uint64_t number;
	bool flag;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec options[] = {
	{ "pid", 0, OPTION_CUSTOM, FIELD(pid_list), "PID", .parse = pid_list_parse, .rivals = 1 },
	{ "idle", 0, OPTION_FLAG, FIELD(flag), .rivals = 1 },
	{ "label", 0, OPTION_LIST, FIELD(list), .argument = "TEXT" },
	{ "frequency", 0, OPTION_NUMBER, FIELD(number), "HZ", .min = 1, .once = true },
	{ "retain", 0, OPTION_TIME, FIELD(number), "TIME", .max = GIB },
	{ "retain-size", 0, OPTION_SIZE, FIELD(number), "SIZE", .min = KIB },
	{ "config", 0, OPTION_CONFIG, .argument = "FILE" },
	{},
};
static const struct option_section sections[] = { { NULL, options, 0 },
						  { NULL, view_options, FIELD(view) },
						  {} };
static const struct option_command command = { .program = "fuzz", .sections = sections };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *argv[] = { "fuzz", "--mode=lock", NULL };
	struct settings settings = {};
	struct option_result result;

	if (option_parse(&command, 2, argv, &settings, &result) != OPTION_CONTINUE)
		abort();
	(void)option_config_parse(&result, "file", (const char *)data, size);
	array_free(&settings.pid_list.pids);
	array_free(&settings.list.values);
	option_result_free(&result);
	return 0;
}
