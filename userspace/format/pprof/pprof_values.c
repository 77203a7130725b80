#include "format/pprof/pprof_values.h"

#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

/* Shorter waits than this, on average, would lose too much as whole microseconds. */
#define SHORTEST_MEAN_WAIT (10 * MICROSECOND)

/* From the least to the most wanted. */
enum meaning {
	MEANS_OTHER,
	MEANS_BYTES,
	MEANS_SAMPLES,
	MEANS_WAITING,
	MEANS_WALL_TIME,
	MEANS_CPU_TIME,
	MEANING_COUNT,
};

/* What the samples of another tool hold in one column. */
struct column {
	uint64_t count; /* of values above 0 */
	unsigned __int128 sum;
	uint64_t divisor; /* the greatest that all have in common */
	uint64_t per_sample; /* the value of each of the samples that the file counts */
	bool is_uneven; /* there is no such value */
};

static bool starts_with(const char *text, const char *prefix)
{
	return !strncasecmp(text, prefix, strlen(prefix));
}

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
		if (starts_with(unit, units[i].name) || !strcasecmp(unit, units[i].symbol))
			return units[i].size;
	return 0;
}

/* "time" and "samples" do not tell of what they are the time, but the type of the period does. */
static const char *name_of(const struct value_types *types, size_t column)
{
	const struct value_type *type = &types->items[column];

	if (nanoseconds_of(type->unit) && *types->period_type.name &&
	    (!strcasecmp(type->name, "time") || starts_with(type->name, "sample")))
		return types->period_type.name;
	return type->name;
}

/* Writers have "cpu", "CPU", "cpu-time" and "process_cpu", and "sample" and "cpu-samples". */
static enum meaning meaning_of(const struct value_types *types, size_t column)
{
	const struct value_type *type = &types->items[column];
	const char *name = name_of(types, column);

	if (!nanoseconds_of(type->unit)) {
		if (starts_with(type->unit, "byte"))
			return MEANS_BYTES;
		if (!strcasecmp(name, "cpu") &&
		    (starts_with(type->unit, "count") || starts_with(type->unit, "sample")))
			return MEANS_SAMPLES;
		if (starts_with(name, "cpu"))
			name += strlen("cpu") + strspn(name + strlen("cpu"), "-_ ");
		return !strcasecmp(name, "samples") || !strcasecmp(name, "sample") ? MEANS_SAMPLES :
										     MEANS_OTHER;
	}
	if ((strcasestr(name, "cpu") && !strcasestr(name, "off")) ||
	    strcasestr(name, "task-clock") || !strcasecmp(name, "itimer") ||
	    !strcasecmp(name, "ctimer") || starts_with(name, "sample"))
		return MEANS_CPU_TIME;
	return strcasestr(name, "wall") ? MEANS_WALL_TIME : MEANS_WAITING;
}

/* The count if there is none. */
static size_t find_column(const struct value_types *types, const char *name)
{
	size_t column = 0;

	while (column < types->count && strcasecmp(types->items[column].name, name) != 0)
		column++;
	return column;
}

static void add_value(struct column *column, uint64_t value, uint64_t samples)
{
	column->count += value != 0;
	column->sum += value;
	if (samples && !column->per_sample)
		column->per_sample = value / samples;
	column->is_uneven |=
		(unsigned __int128)samples * column->per_sample != value || (samples && !value);
	while (value) {
		uint64_t rest = column->divisor % value;

		column->divisor = value;
		value = rest;
	}
}

/* Damage is left for the decoder to find. */
static void measure(const struct value_types *types, struct reader message, struct column *columns)
{
	struct protobuf_field sample, field;
	size_t counted = 0;

	while (counted < types->count && meaning_of(types, counted) != MEANS_SAMPLES)
		counted++;
	while (protobuf_next(&message, &sample)) {
		uint64_t values[PPROF_MAX_VALUES];
		size_t count = 0;

		while (sample.number == PPROF_SAMPLE && protobuf_next(&sample.bytes, &field))
			while (field.number == SAMPLE_VALUE && reader_left(&field.bytes) &&
			       count < types->count)
				values[count++] = protobuf_varint(&field.bytes);
		for (size_t i = 0; i < count; i++)
			add_value(&columns[i], values[i], counted < count ? values[counted] : 0);
	}
}

/* One that holds something, then the file's default, then by meaning, then the last, as pprof. */
static size_t choose_column(const struct value_types *types, const struct column *columns)
{
	size_t best = 0, best_rank = 0, preferred = find_column(types, types->preferred);

	for (size_t i = 0; i < types->count; i++) {
		size_t rank = (2 * (columns[i].count > 0) + (*types->preferred && i == preferred)) *
				      MEANING_COUNT +
			      meaning_of(types, i);

		if (rank >= best_rank) {
			best = i;
			best_rank = rank;
		}
	}
	return best;
}

/* A nanosecond and a second are what writers put for none. */
static bool is_real_period(uint64_t period)
{
	return period >= MICROSECOND && period < SECOND;
}

/* Reads the time as the samples that it is made of, if the file shows how long those are. */
static bool count_samples(struct pprof_header *header, const struct column *column, uint64_t unit)
{
	uint64_t period = header->period;

	if (column->per_sample && !column->is_uneven) {
		if (__builtin_mul_overflow(column->per_sample, unit, &period) || period > INT64_MAX)
			return false;
	} else if (column->per_sample || !is_real_period(period) ||
		   (unsigned __int128)column->divisor * unit % period) {
		return false;
	}
	header->multiplier = unit;
	header->period = header->divisor = period;
	return true;
}

static void take_cpu_time(struct pprof_header *header, const struct column *column, uint64_t unit)
{
	bool is_whole =
		(unsigned __int128)(header->format ? 1 : column->divisor) * unit % MICROSECOND == 0;

	header->multiplier = unit;
	header->period = header->divisor = is_whole ? MICROSECOND : 1;
	header->unit = unit_of_cpu_time(header->period);
}

static bool suits_microseconds(const struct pprof_header *header, const struct column *nanoseconds)
{
	if (header->wish.like)
		return mode_specs[header->wish.like->mode].is_time;
	return !header->format && (nanoseconds->divisor % MICROSECOND == 0 ||
				   nanoseconds->sum / nanoseconds->count >= SHORTEST_MEAN_WAIT);
}

/* A time that is of no mode, such as Go's "delay", is taken for off-CPU time. */
static void take_waits(struct pprof_header *header, const struct value_types *types, uint64_t unit)
{
	header->mode = PROFILE_OFFCPU;
	mode_set_for_each(mode, mode_set_uses((1U << PROFILE_MODE_COUNT) - 1, MODE_FROM_SCHEDULER))
		if (!strcmp(types->items[header->value_column].name, mode_specs[mode].pprof.time))
			header->mode = mode;
	header->period = 0;
	header->multiplier = unit;
	header->divisor = MICROSECOND;
	header->waits_column = MIN(find_column(types, mode_specs[header->mode].pprof.count),
				   find_column(types, "contentions"));
}

/* cprof writes "0.001" as the unit of samples that have three decimals. */
static uint8_t decimals_of(const char *unit)
{
	size_t zeros = text_starts_with(unit, "0.") ? strspn(unit + 2, "0") : UNIT_MAX_DECIMALS;

	return zeros < UNIT_MAX_DECIMALS && !strcmp(unit + 2 + zeros, "1") ? zeros + 1 : 0;
}

static void take_column(struct pprof_header *header, const struct value_types *types,
			const struct column *column)
{
	const struct value_type *type = &types->items[header->value_column];
	enum meaning meaning = meaning_of(types, header->value_column);
	const char *period_name = header->format ? "" : types->period_type.name;
	uint64_t unit = nanoseconds_of(type->unit);

	if (meaning == MEANS_SAMPLES) {
		header->unit.decimals = decimals_of(type->unit);
		if (strcasestr(period_name, "wall") || strcasestr(period_name, "off"))
			header->unit = unit_of(period_name, "samples");
		if (!unit_is_plain(&header->unit) ||
		    (!header->format && !is_real_period(header->period)))
			header->period = 0;
		return;
	}
	if (!header->wish.type && !header->format &&
	    (meaning == MEANS_CPU_TIME || (meaning == MEANS_WALL_TIME && column->per_sample)) &&
	    count_samples(header, column, unit)) {
		if (meaning == MEANS_WALL_TIME) {
			header->period = 0;
			header->unit = unit_of(name_of(types, header->value_column), "samples");
		}
		return;
	}
	if (meaning == MEANS_CPU_TIME) {
		take_cpu_time(header, column, unit);
	} else if (meaning == MEANS_WAITING && (unit > 1 || suits_microseconds(header, column))) {
		take_waits(header, types, unit);
	} else {
		header->period = 0;
		header->unit = unit_of(name_of(types, header->value_column), type->unit);
	}
}

int pprof_values_choose(struct pprof_header *header, const struct value_types *types,
			struct reader message)
{
	struct column columns[PPROF_MAX_VALUES] = { 0 };
	const struct profile_info *like = header->wish.like;
	bool is_own_count =
		header->format && !header->wish.type && meaning_of(types, 0) == MEANS_SAMPLES;

	header->value_count = header->waits_column = types->count;
	header->multiplier = header->divisor = 1;
	header->unit.is_foreign = !header->format;
	if (__builtin_mul_overflow(types->period, nanoseconds_of(types->period_type.unit),
				   &header->period) ||
	    header->period > INT64_MAX)
		header->period = 0;
	/* The first interval of a segment must not decide how the others are read. */
	if (!header->format)
		measure(types, message, columns);
	if (header->wish.type)
		header->value_column = find_column(types, header->wish.type);
	else if (like && *like->unit.type && !like->period &&
		 find_column(types, like->unit.type) < types->count)
		header->value_column = find_column(types, like->unit.type);
	else
		header->value_column = is_own_count ? 0 : choose_column(types, columns);
	if (header->value_column == types->count)
		return -ENOKEY;
	take_column(header, types, &columns[header->value_column]);
	return 0;
}
