#include "format/comparison.h"

#include <math.h>

#include "base/clock.h"
#include "base/macros.h"

#define DEVIATIONS 3
#define WAIT_OF_ONE_SAMPLE (10 * MILLISECOND)

double comparison_weight(const struct profile *profile, enum basis basis)
{
	const struct profile_info *info = profile_info(profile);
	uint64_t per = basis == BASIS_LOAD ? profile_recorded_time(info) : SECOND;

	if (basis == BASIS_VALUES)
		return 1;
	return per ? (double)profile_value_time(info) / (double)per : 0;
}

/* CPU time is judged as waiting is. */
static double steps_of(const struct profile_info *info)
{
	if (*info->unit.type && info->period)
		return (double)WAIT_OF_ONE_SAMPLE / (double)info->period;
	return (double)unit_scale(info->unit.decimals);
}

struct comparison comparison_of(const struct profile *before, const struct profile *after,
				enum basis wanted)
{
	const struct mode_spec *mode = &mode_specs[profile_info(after)->mode];
	enum basis basis = comparison_weight(before, wanted) && comparison_weight(after, wanted) ?
				   wanted :
				   BASIS_VALUES;
	const struct profile *sides[] = { [SIDE_BEFORE] = before, [SIDE_AFTER] = after };
	struct comparison comparison = {
		.basis = basis,
		.sample = mode->is_time ? (double)WAIT_OF_ONE_SAMPLE / (double)mode->scale : 1,
		.decimals = MAX(profile_info(before)->unit.decimals,
				profile_info(after)->unit.decimals),
	};

	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct profile_info *info = profile_info(sides[side]);

		comparison.weights[side] =
			comparison_weight(sides[side], basis) *
			(double)unit_scale(comparison.decimals - info->unit.decimals);
		comparison.steps[side] = steps_of(info);
	}
	return comparison;
}

double comparison_amount(const struct comparison *comparison, enum side side, uint64_t value)
{
	return (double)value * comparison->weights[side];
}

double comparison_change(const struct comparison *comparison, const uint64_t values[SIDE_COUNT])
{
	double before = comparison_amount(comparison, SIDE_BEFORE, values[SIDE_BEFORE]);
	double change = comparison_amount(comparison, SIDE_AFTER, values[SIDE_AFTER]) - before;

	return fabs(change) > before * COMPARISON_ROUNDING ? change : 0;
}

/*
 * Say that a sample amounts to a on one side and b on the other, and that there are n in all. If
 * nothing has changed, both sides have the amount n / (1/a + 1/b). Their counts are Poisson, so the
 * variance of the difference is that times (a + b), which is n * a * b.
 *
 * Beside a much longer side, that would make a finding of one stray sample on the shorter. So the
 * deviation is never less than a sample.
 */
bool comparison_is_noise(const struct comparison *comparison, const uint64_t values[SIDE_COUNT])
{
	double after = comparison->sample * fmax(comparison->steps[SIDE_AFTER], 1);
	double before = comparison->sample * fmax(comparison->steps[SIDE_BEFORE], 1);
	double a = comparison->weights[SIDE_AFTER] * after;
	double b = comparison->weights[SIDE_BEFORE] * before;
	double n = (double)values[SIDE_AFTER] / after + (double)values[SIDE_BEFORE] / before;
	double deviation = fmax(sqrt(n * a * b), fmax(a, b));

	return fabs(comparison_change(comparison, values)) <=
	       DEVIATIONS * deviation * (1 + COMPARISON_ROUNDING);
}
