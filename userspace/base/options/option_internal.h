/* What the parts of base/options/ share. */
#pragma once

#include "base/buffer.h"
#include "base/options/option.h"

enum builtin {
	BUILTIN_HELP,
	BUILTIN_VERSION,
	BUILTIN_COMPLETION
};
extern const struct option_spec option_builtins[];

/* By its long name, or NULL. */
struct option_slot *option_find(struct option_result *result, const char *name, size_t size);

/* The long name that `name` may be a slip for, or NULL. */
const char *option_suggest(const struct option_result *result, const char *name);

/*
 * Checks a value, and stores it unless the command line has overruled it. `place` starts the
 * logged error, and is followed by the option's name. Returns 0, -EINVAL or -ENOMEM.
 */
int option_set(struct option_result *result, struct option_slot *slot, const char *value,
	       enum option_source source, const char *place);

/* Both log their errors. -EINVAL is about the text; the others are about reading it. */
int option_config_read(struct option_result *result, const char *path);
int option_config_parse(struct option_result *result, const char *path, const char *text,
			size_t size);

/* Appends the words of a choice, with `separator` between them. */
void option_list_choices(const struct option_spec *spec, const char *separator, struct buffer *out);

void option_write_help(const struct option_command *command, struct buffer *out);
void option_write_completion(const struct option_command *command, struct buffer *out);
