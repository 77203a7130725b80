#include "format/folded.h"

#include <math.h>

#include "format/caption.h"
#include "format/comparison.h"
#include "format/printer.h"
#include "format/stack_set.h"

/*
 * Counts are whole numbers. What rounding takes from a line is carried to the next, or else the
 * many small stacks of a longer profile would vanish. So each subtree is right to within one.
 */
static long double scale(uint64_t value, long double factor, long double *carried)
{
	long double exact = value * factor + *carried, whole = floorl(exact + 0.5L);

	*carried = exact - whole;
	return whole;
}

static void append_count(struct buffer *text, const struct profile *profile, uint64_t value)
{
	buffer_append_byte(text, ' ');
	caption_append_scaled(text, PROFILE_CPU, value, profile_info(profile)->unit.decimals);
}

static void append_entry(struct buffer *text, const struct stack_set *set,
			 const struct stack_entry *entry, long double before, int decimals)
{
	for (size_t i = 0; i < entry->depth; i++) {
		if (i)
			buffer_append_byte(text, ';');
		buffer_append_string(text, stack_set_name(set, entry->names[i]));
	}
	if (set->names.profiles[SIDE_BEFORE])
		buffer_printf(text, " %.*Lf", decimals, before / unit_scale(decimals));
	append_count(text, set->names.profiles[SIDE_AFTER], entry->values[SIDE_AFTER]);
	buffer_append_byte(text, '\n');
}

/* The counts of a line must have one unit, even where they are not to be of one length. */
static long double factor_of(const struct profile *before, const struct profile *after,
			     bool absolute)
{
	struct comparison comparison =
		comparison_of(before, after, absolute ? BASIS_LOAD : BASIS_TIME);

	if (comparison.basis == BASIS_VALUES ||
	    (!absolute && unit_is_alike(&profile_info(before)->unit, &profile_info(after)->unit)))
		return 1;
	return comparison.weights[SIDE_BEFORE] / comparison.weights[SIDE_AFTER];
}

int folded_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		      const struct format_options *options)
{
	struct stack_set set = { .spelling = { ESCAPE_FLAMEGRAPH, false, options->by } };
	struct printer printer = { .file = out };
	int err = stack_set_fill(&set, before, after);
	int decimals = before ? profile_info(before)->unit.decimals : 0;
	long double factor = before ? factor_of(before, after, options->absolute) : 1, carried = 0;

	if (!err) {
		stack_set_sort_by_name(&set);
		array_for_each(entry, &set.entries) {
			long double scaled = scale(entry->values[SIDE_BEFORE], factor, &carried);

			if (scaled || entry->values[SIDE_AFTER])
				append_entry(&printer.text, &set, entry, scaled, decimals);
			printer_drain(&printer);
		}
	}
	stack_set_free(&set);
	return printer_finish(&printer, err);
}

int folded_write(FILE *out, const struct profile *profile, const struct format_options *options)
{
	return folded_write_diff(out, NULL, profile, options);
}
