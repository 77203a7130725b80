/* The options of a command, by name. */
#include <string.h>

#include "base/options/option_internal.h"
#include "base/options/suggest.h"

const struct option_spec option_builtins[] = {
	[BUILTIN_HELP] = { "help", 'h', .help = "Show this text." },
	[BUILTIN_VERSION] = { "version", 'V', .help = "Show the version." },
	[BUILTIN_COMPLETION] = { "bash-completion",
				 .help = "Print the completion script for bash." },
	{},
};

struct option_slot *option_find(struct option_result *result, const char *name, size_t size)
{
	for (size_t i = 0; i < result->slot_count; i++) {
		const char *known = result->slots[i].spec->name;

		if (strlen(known) == size && !memcmp(known, name, size))
			return &result->slots[i];
	}
	return NULL;
}

static struct option_slot slot_named(const struct option_result *result, const char *name)
{
	const struct option_slot *slot =
		option_find((struct option_result *)result, name, strlen(name));

	return slot ? *slot : (struct option_slot){ .source = OPTION_UNSET };
}

enum option_source option_source(const struct option_result *result, const char *name)
{
	return slot_named(result, name).source;
}

bool option_is_bare(const struct option_result *result, const char *name)
{
	const char *text = slot_named(result, name).text;

	return text && !text[strspn(text, "0123456789. ")];
}

const char *option_suggest(const struct option_result *result, const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < result->slot_count; i++)
		suggest_offer(&suggestion, result->slots[i].spec->name);
	return suggestion.best;
}
