#include "format/pprof/pprof_header.h"

#include <errno.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/pprof/pprof_schema.h"

struct value_type {
	const char *name, *unit;
};

struct value_types {
	struct value_type items[PPROF_MAX_VALUES], period;
	size_t count;
	const char *preferred;
};

/* 0 if it is no unit of time. */
static uint64_t nanoseconds_of(const char *unit)
{
	static const struct {
		const char *name, *symbol;
		uint64_t size;
	} units[] = {
		{ "nanosecond", "ns", 1 },
		{ "microsecond", "us", MICROSECOND },
		{ "millisecond", "ms", MILLISECOND },
		{ "second", "s", SECOND },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (text_starts_with(unit, units[i].name) || !strcmp(unit, units[i].symbol))
			return units[i].size;
	return 0;
}

static struct value_type read_type(struct pprof_tables *tables, struct reader bytes)
{
	uint64_t fields[VALUE_TYPE_FIELDS];

	if (!protobuf_numbers(bytes, fields, VALUE_TYPE_FIELDS))
		pprof_tables_fail(tables, -EBADMSG);
	return (struct value_type){ pprof_tables_text(tables, fields[VALUE_TYPE_NAME]),
				    pprof_tables_text(tables, fields[VALUE_TYPE_UNIT]) };
}

static void read_comments(struct pprof_header *header, struct pprof_tables *tables,
			  struct reader indexes)
{
	while (reader_left(&indexes)) {
		const char *text = pprof_tables_text(tables, protobuf_varint(&indexes));

		if (!header->format && text_starts_with(text, PPROF_FORMAT_COMMENT)) {
			const char *number = text + strlen(PPROF_FORMAT_COMMENT);

			header->format =
				*number > '0' && *number <= '9' ? strtoull(number, NULL, 10) : 0;
		} else if (header->format && text_starts_with(text, PPROF_HOST_COMMENT)) {
			(void)text_format(header->host, sizeof(header->host), "%.255s",
					  text + strlen(PPROF_HOST_COMMENT));
		} else if (header->format && text_starts_with(text, PPROF_GAPS_COMMENT)) {
			header->gaps = strtoull(text + strlen(PPROF_GAPS_COMMENT), NULL, 10);
		}
	}
}

/* The count if there is none. */
static size_t find_column(const struct value_types *types, const char *name)
{
	size_t column = 0;

	while (column < types->count && strcmp(types->items[column].name, name) != 0)
		column++;
	return column;
}

/* Samples if the file counts them, else what pprof would show. */
static size_t choose_column(const struct value_types *types)
{
	size_t column = find_column(types, mode_specs[PROFILE_CPU].pprof.count);

	if (column == types->count)
		column = find_column(types, types->preferred);
	return MIN(column, types->count - 1);
}

/* A time that is of no mode, such as Go's "delay", is taken for waiting. */
static enum profile_mode mode_of_time(const char *name)
{
	for (enum profile_mode mode = 0; mode < PROFILE_MODE_COUNT; mode++)
		if (!strcmp(name, mode_specs[mode].pprof.time))
			return mode;
	return PROFILE_OFFCPU;
}

static void choose_values(struct pprof_header *header, const struct value_types *types)
{
	const struct value_type *type = &types->items[choose_column(types)];
	uint64_t unit = nanoseconds_of(type->unit);

	header->value_column = type - types->items;
	header->value_count = header->waits_column = types->count;
	header->multiplier = header->divisor = 1;
	if (!unit && !strcmp(type->name, mode_specs[PROFILE_CPU].pprof.count))
		return;
	if (!unit) {
		header->period = 0;
		(void)text_format(header->stand_in, sizeof(header->stand_in), "%.60s in %.60s",
				  type->name, type->unit);
		return;
	}
	header->multiplier = unit;
	header->mode = mode_of_time(type->name);
	if (!mode_specs[header->mode].is_time) {
		header->period = header->divisor = header->period ?: MICROSECOND;
		return;
	}
	header->period = 0;
	header->divisor = MICROSECOND;
	header->waits_column = MIN(find_column(types, mode_specs[header->mode].pprof.count),
				   find_column(types, "contentions"));
}

void pprof_header_read(struct pprof_header *header, struct pprof_tables *tables,
		       struct reader message)
{
	struct value_types types = { .period = { "", "" }, .preferred = "" };
	struct protobuf_field field;
	uint64_t period = 0;

	while (protobuf_next(&message, &field)) {
		if (field.number == PPROF_SAMPLE_TYPE && types.count == PPROF_MAX_VALUES)
			pprof_tables_fail(tables, -E2BIG);
		else if (field.number == PPROF_SAMPLE_TYPE)
			types.items[types.count++] = read_type(tables, field.bytes);
		else if (field.number == PPROF_PERIOD_TYPE)
			types.period = read_type(tables, field.bytes);
		else if (field.number == PPROF_PERIOD)
			period = field.value;
		else if (field.number == PPROF_DEFAULT_SAMPLE_TYPE)
			types.preferred = pprof_tables_text(tables, field.value);
		else if (field.number == PPROF_COMMENT)
			read_comments(header, tables, field.bytes);
	}
	if (__builtin_mul_overflow(period, nanoseconds_of(types.period.unit), &header->period) ||
	    header->period > INT64_MAX)
		header->period = 0;
	if (types.count)
		choose_values(header, &types);
	else
		pprof_tables_fail(tables, -EBADMSG);
}
