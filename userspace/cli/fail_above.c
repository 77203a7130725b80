#include "cli/fail_above.h"

#include <string.h>

#include "base/log.h"
#include "format/read_error.h"
#include "format/span.h"

#define MOST_NAMED 5

const char *fail_above_parse(const char *text, void *percent)
{
	struct span rest = { text, strlen(text) };
	size_t digits = span_take_first(&rest, SPAN_DIGITS).size;

	if (span_drop_prefix(&rest, "."))
		digits += span_take_first(&rest, SPAN_DIGITS).size;
	span_drop_prefix(&rest, "%");
	if (!digits || rest.size)
		return "give a percentage, such as 5 or 2.5%";
	*(double *)percent = strtod(text, NULL);
	return NULL;
}

static void log_regressions(const struct regressions *regressions, const struct mode_spec *mode,
			    const char *unit)
{
	const struct comparison *comparison = &regressions->comparison;
	const struct {
		const char *unit, *basis;
		int digits;
	} bases[] = {
		[BASIS_VALUES] = { unit, "by plain values", 19 },
		[BASIS_TIME] = { "s", mode->is_time ? "by total waiting time" : "by total CPU time", 5 },
		[BASIS_LOAD] = { mode->load_unit, "per second of recorded time", 4 },
	}, *words = &bases[comparison->basis];

	for (size_t i = 0; i < MIN(regressions->found.count, MOST_NAMED); i++) {
		const struct regression *row = &regressions->found.items[i];

		log_error(
			0,
			"%.300s grew by %.2f%% of BEFORE's total, which is above %g%%: from %.*g to %.*g %s, %s",
			row->name, row->percent, regressions->limit, words->digits,
			comparison_amount(comparison, SIDE_BEFORE, row->values[SIDE_BEFORE]),
			words->digits,
			comparison_amount(comparison, SIDE_AFTER, row->values[SIDE_AFTER]),
			words->unit, words->basis);
	}
	if (regressions->found.count > MOST_NAMED)
		log_error(0, "%zu more grew by over %g%%", regressions->found.count - MOST_NAMED,
			  regressions->limit);
}

int fail_above_check(double percent, enum basis basis, const struct profile *before,
		     const struct profile *after, const struct format_options *options)
{
	struct regressions regressions = { .comparison = comparison_of(before, after, basis),
					   .limit = percent };
	const struct profile_info *info = profile_info(after);
	struct unit unit = info->unit;
	int err, status;

	unit.decimals = regressions.comparison.decimals;
	err = regressions_find(&regressions, before, after, options);
	status = regressions.found.count ? EXIT_REGRESSION : 0;
	if (err)
		read_error_log(err, NULL);
	else
		log_regressions(&regressions, &mode_specs[info->mode],
				unit_words(&unit, mode_specs[info->mode].unit).text);
	regressions_free(&regressions);
	return err ? EXIT_FAILURE : status;
}
