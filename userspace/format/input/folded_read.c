#include "format/input/text_reader.h"

#include <math.h>

#include "base/log.h"

/* Decimals are kept while the total stays below this, which leaves room to add other files. */
#define LARGEST_SCALED_TOTAL 1e12

struct count {
	struct span whole, fraction; /* the latter with no zeros at its end */
};

/* What must be known of all lines before the first is read. */
struct survey {
	size_t stacks, with_two_counts, with_callers, strays;
	size_t decimals;
	double total;
};

/* Removes the count, and the blanks before it, from the end of a line: "12", "12." or "12.5". */
static bool take_count(struct span *line, struct count *count)
{
	struct span rest = *line, digits = span_take_last(&rest, SPAN_DIGITS);

	*count = (struct count){ .whole = digits };
	if (span_drop_suffix(&rest, ".")) {
		span_take_last(&digits, "0");
		*count = (struct count){ span_take_last(&rest, SPAN_DIGITS), digits };
	}
	if (!count->whole.size || !span_take_last(&rest, SPAN_BLANKS).size)
		return false;
	*line = rest;
	return true;
}

static double fraction_of(const struct count *count)
{
	struct span digits = { count->fraction.data, MIN(count->fraction.size, UNIT_MAX_DECIMALS) };

	return (double)span_number(digits) / (double)unit_scale(digits.size);
}

/* A count that is not 0 never becomes 0. */
static uint64_t value_of(const struct count *count, uint64_t scale)
{
	uint64_t whole = MIN(span_number(count->whole), (uint64_t)INT64_MAX + 1);

	if (!count->fraction.size)
		return whole * scale;
	return whole * scale + (uint64_t)llround(fraction_of(count) * (double)scale) ?: 1;
}

static bool is_comment(struct span line)
{
	return span_starts_with(span_trim(line), "#");
}

static struct survey survey_lines(struct text_reader ahead)
{
	struct survey survey = { 0 };
	struct count count;
	struct span line;

	while (text_reader_next(&ahead, &line)) {
		if (!take_count(&line, &count)) {
			survey.strays += !is_comment(line);
			continue;
		}
		survey.stacks++;
		survey.decimals = MAX(survey.decimals, MIN(count.fraction.size, UNIT_MAX_DECIMALS));
		survey.total += (double)span_number(count.whole) + fraction_of(&count);
		survey.with_callers += span_contains(line, ";");
		survey.with_two_counts += take_count(&line, &count);
	}
	return survey;
}

static uint8_t choose_decimals(const struct text_reader *reader, const struct survey *survey)
{
	size_t decimals = survey->decimals;

	if (decimals && mode_specs[profile_info(reader->profile)->mode].is_time) {
		log_warning(
			"%s has fractions of a microsecond, which are rounded: to keep them, read it without --mode",
			reader->name);
		return 0;
	}
	while (decimals && survey->total * (double)unit_scale(decimals) > LARGEST_SCALED_TOTAL)
		decimals--;
	return decimals;
}

static int read_stack(struct text_reader *reader, struct span stack, uint64_t value)
{
	struct span root = span_split(&stack, ';');
	uint32_t offset;

	if (reader->no_offsets)
		text_reader_take_offset(&root, &offset);
	while (stack.size) {
		int err =
			text_reader_push_frame(reader, span_split(&stack, ';'), reader->no_offsets);

		if (err)
			return err;
	}
	text_reader_reverse(reader, 0, reader->stack.count);
	return text_reader_add_sample(reader, root, value);
}

int folded_read(struct text_reader *reader)
{
	const struct survey survey = survey_lines(*reader);
	bool is_diff = survey.stacks > 1 && survey.with_two_counts == survey.stacks;
	/* Any text has some lines that end in a number. */
	bool is_other_text =
		survey.strays > survey.stacks && survey.with_callers * 2 <= survey.stacks;
	struct profile_info info = *profile_info(reader->profile);
	struct count count, before;
	struct span line;
	int err = 0;

	info.unit.decimals = is_other_text ? 0 : choose_decimals(reader, &survey);
	profile_set_info(reader->profile, &info);
	while (!err && text_reader_next(reader, &line)) {
		if (take_count(&line, &count)) {
			if (is_diff)
				take_count(&line, &before);
			err = read_stack(reader, span_trim(line),
					 value_of(&count, unit_scale(info.unit.decimals)));
		} else if (is_other_text && !is_comment(line)) {
			err = text_reader_fail(
				reader,
				"expected a folded stack and a count, such as 'main;work 12'; " TEXT_KINDS_READ);
		} else if (!is_comment(line)) {
			text_reader_skip(reader);
		}
	}
	if (err)
		return err;
	text_reader_warn_of_skipped(reader, "does not end in a count");
	if (is_diff)
		log_warning("%s has two counts on every line, like a diff: only the second is read",
			    reader->name);
	return 0;
}
