#include "base/options/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define MAX_FRACTION_SCALE 1000000000000000000ULL

struct unit {
	const char *name;
	uint64_t factor;
};

/* Largest first. */
static const struct unit time_units[] = {
	{ "w", 7 * DAY },      { "d", DAY },	      { "h", HOUR },
	{ "m", MINUTE },       { "min", MINUTE },     { "s", SECOND },
	{ "ms", MILLISECOND }, { "us", MICROSECOND }, { "ns", 1 },
};
static const struct unit size_units[] = {
	{ "T", 1024 * GIB }, { "G", GIB }, { "M", MIB }, { "K", KIB }, { "", 1 },
};

static int whole_number(const char *digits, size_t count, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < count; i++)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, digits[i] - '0', value))
			return -ERANGE;
	return 0;
}

int parse_number(const char *text, uint64_t *value)
{
	size_t count = strspn(text, DIGITS);

	return count && !text[count] ? whole_number(text, count, value) : -EINVAL;
}

/* What follows the decimal number at `text` and its spaces, or NULL if there is no number. */
static const char *skip_decimal(const char *text)
{
	const char *end = text + strspn(text, DIGITS);

	if (*end == '.' && isdigit((unsigned char)end[1]))
		end += 1 + strspn(end + 1, DIGITS);
	return end == text ? NULL : end + strspn(end, " ");
}

/* In integers, so that 0.1s is exact. */
static int scale_decimal(const char *text, uint64_t factor, uint64_t *value)
{
	size_t count = strspn(text, DIGITS);
	uint64_t fraction = 0, scale = 1;

	if (whole_number(text, count, value) || __builtin_mul_overflow(*value, factor, value))
		return -ERANGE;
	if (text[count] != '.')
		return 0;
	for (text += count + 1; isdigit((unsigned char)*text) && scale < MAX_FRACTION_SCALE;
	     text++) {
		fraction = fraction * 10 + (*text - '0');
		scale *= 10;
	}
	fraction = (unsigned __int128)fraction * factor / scale;
	return __builtin_add_overflow(*value, fraction, value) ? -ERANGE : 0;
}

static uint64_t time_factor(const char *name, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(time_units); i++)
		if (strlen(time_units[i].name) == size && !memcmp(time_units[i].name, name, size))
			return time_units[i].factor;
	return 0;
}

int parse_duration(const char *text, uint64_t *nanoseconds)
{
	const char *unit = skip_decimal(text);
	uint64_t previous = UINT64_MAX;

	if (unit && !*unit)
		return scale_decimal(text, SECOND, nanoseconds);
	for (*nanoseconds = 0; unit; unit = skip_decimal(text)) {
		size_t size = strcspn(unit, DIGITS ". ");
		uint64_t factor = time_factor(unit, size), part;

		if (!factor || factor >= previous)
			return -EINVAL;
		if (scale_decimal(text, factor, &part) ||
		    __builtin_add_overflow(*nanoseconds, part, nanoseconds))
			return -ERANGE;
		previous = factor;
		text = unit + size + strspn(unit + size, " ");
		if (!*text)
			return 0;
	}
	return -EINVAL;
}

static bool is_size_unit(const char *text, const char *unit)
{
	size_t size = strlen(unit);

	if (strncasecmp(text, unit, size) != 0)
		return false;
	text += size;
	return !*text || !strcasecmp(text, "B") || (size && !strcasecmp(text, "iB"));
}

int parse_size(const char *text, uint64_t *bytes)
{
	const char *unit = skip_decimal(text);

	for (size_t i = 0; unit && i < ARRAY_SIZE(size_units); i++) {
		if (!is_size_unit(unit, size_units[i].name))
			continue;
		if (size_units[i].factor == 1 && strchr(text, '.'))
			return -EINVAL;
		return scale_decimal(text, size_units[i].factor, bytes);
	}
	return -EINVAL;
}

/* `unit` leads to a unit of 1. */
static struct quantity_text spell(uint64_t value, const struct unit *unit)
{
	struct quantity_text out;

	while (value % unit->factor)
		unit++;
	(void)text_format(out.text, sizeof(out.text), "%" PRIu64 "%s", value / unit->factor,
			  value ? unit->name : "");
	return out;
}

struct quantity_text parse_spell_duration(uint64_t nanoseconds)
{
	/* Days read better than weeks. */
	return spell(nanoseconds, &time_units[1]);
}

struct quantity_text parse_spell_size(uint64_t bytes)
{
	return spell(bytes, size_units);
}

int parse_word_set(const char *text, const char *(*word)(size_t index), unsigned int *set)
{
	*set = 0;
	do {
		size_t index = 0, size;

		text += strspn(text, " ");
		size = strcspn(text, ", ");
		while (word(index) &&
		       (strlen(word(index)) != size || strncasecmp(text, word(index), size) != 0))
			index++;
		text += size + strspn(text + size, " ");
		if (!word(index) || (*text && *text != ','))
			return -EINVAL;
		*set |= 1U << index;
	} while (*text++);
	return 0;
}
