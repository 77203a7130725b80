/* From an option's text to its field. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/options/option_internal.h"
#include "base/options/parse.h"
#include "base/text.h"

static struct quantity_text spell_number(uint64_t number)
{
	struct quantity_text out;

	(void)text_format(out.text, sizeof(out.text), "%" PRIu64, number);
	return out;
}

static const struct quantity {
	int (*parse)(const char *text, uint64_t *value);
	struct quantity_text (*spell)(uint64_t value);
	const char *form;
} quantities[] = {
	[OPTION_NUMBER] = { parse_number, spell_number, "a whole number" },
	[OPTION_TIME] = { parse_duration, parse_spell_duration,
			  "a time such as 30, 1.5s, 500ms, 10m, 1h30m or 7d" },
	[OPTION_SIZE] = { parse_size, parse_spell_size, "a size such as 4096, 64K, 512M or 1G" },
};

/* Each reader leaves what is wrong with the text, if anything, in `cure`. */
static void read_quantity(const struct option_spec *spec, const char *text, uint64_t *field,
			  struct buffer *cure)
{
	const struct quantity *quantity = &quantities[spec->type];
	int err = quantity->parse(text, field);

	if (err == -EINVAL)
		buffer_printf(cure, "give %s", quantity->form);
	else if (spec->max && (err || *field > spec->max))
		buffer_printf(cure, "give at most %s", quantity->spell(spec->max).text);
	else if (err)
		buffer_printf(cure, "it is too large; give less");
	else if (*field < spec->min)
		buffer_printf(cure, "give at least %s", quantity->spell(spec->min).text);
}

static void read_flag(const char *text, bool *field, struct buffer *cure)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(text, words[i])) {
			*field = i % 2;
			return;
		}
	}
	buffer_append_string(cure, "give yes or no");
}

void option_list_choices(const struct option_spec *spec, const char *separator, struct buffer *out)
{
	for (size_t i = 0; spec->choice(i); i++)
		buffer_printf(out, "%s%s", i ? separator : "", spec->choice(i));
}

static void read_choice(const struct option_spec *spec, const char *text, int *field,
			struct buffer *cure)
{
	for (int i = 0; spec->choice(i); i++) {
		if (!strcasecmp(text, spec->choice(i))) {
			*field = i;
			return;
		}
	}
	buffer_append_string(cure, "give one of ");
	option_list_choices(spec, ", ", cure);
}

static void read_custom(const struct option_spec *spec, const char *text, void *field,
			struct buffer *cure)
{
	const char *problem = spec->parse ? spec->parse(text, field) : NULL;

	if (problem)
		buffer_append_string(cure, problem);
}

/* With no field, it only checks. */
static void read_value(const struct option_spec *spec, const char *text, void *field,
		       struct buffer *cure)
{
	union {
		uint64_t number;
		const char *text;
		int choice;
		bool flag;
	} scratch;
	void *scalar = field ? field : &scratch;

	switch (spec->type) {
	case OPTION_FLAG:
		read_flag(text, scalar, cure);
		break;
	case OPTION_NUMBER:
	case OPTION_TIME:
	case OPTION_SIZE:
		read_quantity(spec, text, scalar, cure);
		break;
	case OPTION_TEXT:
	case OPTION_CONFIG:
		*(const char **)scalar = text;
		break;
	case OPTION_CHOICE:
		read_choice(spec, text, scalar, cure);
		break;
	case OPTION_LIST:
		read_custom(spec, text, NULL, cure);
		if (field && array_push(&((struct option_list *)field)->values, text))
			cure->error = -ENOMEM;
		break;
	case OPTION_CUSTOM:
		if (field)
			read_custom(spec, text, field, cure);
		break;
	}
}

static bool is_on(const struct option_slot *slot)
{
	return slot->source && (slot->spec->type != OPTION_FLAG || *(bool *)slot->field);
}

static const struct option_slot *find_rival(const struct option_result *result,
					    const struct option_slot *slot)
{
	for (size_t i = 0; slot->spec->rivals && i < result->slot_count; i++) {
		const struct option_slot *other = &result->slots[i];

		if (other != slot && other->spec->rivals == slot->spec->rivals && is_on(other))
			return other;
	}
	return NULL;
}

static bool takes_path(const struct option_spec *spec)
{
	return spec->argument &&
	       (!strcmp(spec->argument, "FILE") || !strcmp(spec->argument, "DIR") ||
		!strcmp(spec->argument, "PATH"));
}

/* No shell reads a file of settings, and bash leaves the ~ of --store=~/x alone. */
static void warn_of_shell_words(const char *place, const char *name, const char *path,
				enum option_source source)
{
	const char *dollar = source == OPTION_FROM_FILE ? strchr(path, '$') : NULL;
	bool has_variable = dollar && (isalpha((unsigned char)dollar[1]) || dollar[1] == '{');

	if (*path == '~' || has_variable)
		log_warning(
			"%s%s '%.200s' is taken as it is written, since cprof does not expand %s: give the full path",
			place, name, path, *path == '~' ? "~" : "variables");
}

int option_set(struct option_result *result, struct option_slot *slot, const char *value,
	       enum option_source source, const char *place)
{
	const struct option_spec *spec = slot->spec;
	const struct option_slot *rival = find_rival(result, slot);
	bool overruled = slot->source > source || (rival && rival->source > source);
	struct buffer cure = {};
	int err = 0;

	if (!*value)
		return log_error(-EINVAL, "%s%s needs a value: give %s", place, spec->name,
				 spec->argument ? spec->argument : "yes or no");
	if (spec->once && slot->source == source)
		return log_error(-EINVAL, "%s%s is given twice: give only one", place, spec->name);
	read_value(spec, value, overruled ? NULL : slot->field, &cure);
	if (cure.error)
		err = log_error(cure.error, "out of memory");
	else if (cure.size)
		err = log_error(-EINVAL, "%s%s can't be '%.200s': %s", place, spec->name, value,
				cure.data);
	buffer_free(&cure);
	if (err || overruled)
		return err;
	slot->source = source;
	slot->text = value;
	if (takes_path(spec))
		warn_of_shell_words(place, spec->name, value, source);
	if (rival && is_on(slot))
		return log_error(-EINVAL, "%s%s and %s%s exclude each other: give only one", place,
				 spec->name, source == OPTION_FROM_FILE ? "" : "--",
				 rival->spec->name);
	return 0;
}
