#include "profile/unit.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"

static void copy_name(char *out, size_t size, const char *name)
{
	(void)text_format(out, size, "%s", name);
	out[text_make_printable(out, strlen(out))] = '\0';
}

struct unit unit_of(const char *type, const char *name)
{
	struct unit unit = { .is_foreign = true };

	copy_name(unit.type, sizeof(unit.type), *type ? type : "?");
	copy_name(unit.name, sizeof(unit.name), *name ? name : "count");
	return unit;
}

struct unit unit_of_cpu_time(uint64_t step)
{
	return unit_of("cpu", step == MICROSECOND ? "microseconds" : "nanoseconds");
}

bool unit_is_alike(const struct unit *a, const struct unit *b)
{
	return !strcmp(a->type, b->type) && !strcmp(a->name, b->name);
}

uint64_t unit_scale(unsigned int decimals)
{
	uint64_t scale = 1;

	while (decimals--)
		scale *= 10;
	return scale;
}

struct unit_words unit_words(const struct unit *unit, const char *plain)
{
	struct unit_words words;

	if (unit->decimals)
		(void)text_format(words.text, sizeof(words.text), "units of 0.%0*d %s",
				  unit->decimals, 1, plain);
	else if (*unit->type && strcmp(unit->name, "count") != 0)
		(void)text_format(words.text, sizeof(words.text), "%s of %s", unit->name,
				  unit->type);
	else
		(void)text_format(words.text, sizeof(words.text), "%s",
				  *unit->type ? unit->type : plain);
	return words;
}
