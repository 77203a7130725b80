#include "format/caption.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "format/spelling.h"

void caption_append_value(struct buffer *out, enum profile_mode mode, uint64_t value)
{
	if (!mode_specs[mode].is_time)
		buffer_printf(out, "%" PRIu64, value);
	else
		buffer_printf(out, "%" PRIu64 ".%03" PRIu64 "ms", value / 1000, value % 1000);
}

void caption_append_scaled(struct buffer *out, enum profile_mode mode, uint64_t value,
			   unsigned int decimals)
{
	uint64_t scale = unit_scale(decimals);

	caption_append_value(out, mode, value / scale);
	if (decimals)
		buffer_printf(out, ".%0*" PRIu64, (int)decimals, value % scale);
}

void caption_append_duration(struct buffer *out, uint64_t microseconds)
{
	static const struct {
		double below, size;
		const char *name;
	} units[] = { { 999.5e3, 1e3, "ms" },
		      { 999.5e6, 1e6, "s" },
		      { 6e9, 60e6, "min" },
		      { 0, 3600e6, "h" } };
	double value = (double)microseconds;
	size_t unit = 0;

	while (units[unit].below && value >= units[unit].below)
		unit++;
	value /= units[unit].size;
	if (microseconds < 1000)
		buffer_printf(out, "%" PRIu64 " us", microseconds);
	else
		buffer_printf(out, "%.*f %s", (value < 99.95) + (value < 9.995), value,
			      units[unit].name);
}

void caption_append_time(struct buffer *out, const struct profile_info *info)
{
	time_t start = info->start / SECOND, end = (info->start + info->duration) / SECOND;
	char first[64], last[64];
	struct tm from, to;
	bool same_day;

	tzset();
	if (!info->start || !localtime_r(&start, &from) || !localtime_r(&end, &to))
		return;
	same_day = from.tm_year == to.tm_year && from.tm_yday == to.tm_yday;
	if (strftime(first, sizeof(first), from.tm_gmtoff == to.tm_gmtoff ? "%F %T" : "%F %T %Z",
		     &from) &&
	    strftime(last, sizeof(last), same_day ? "%T %Z" : "%F %T %Z", &to))
		buffer_printf(out, "%s to %s", first, last);
}

void caption_append_place(struct buffer *out, const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);

	if (info->host) {
		buffer_append_string(out, " on ");
		spelling_append_name(out, profile_string(profile, info->host), ESCAPE_TERMINAL);
	}
	if (info->start)
		buffer_append_string(out, ", ");
	caption_append_time(out, info);
}

static void append_profile(struct buffer *out, const struct profile *profile, bool of_stalls)
{
	const struct profile_info *info = profile_info(profile);
	const struct mode_spec *mode = &mode_specs[info->mode];
	uint64_t total = profile_total(profile);

	if (of_stalls) {
		caption_append_duration(out, total);
		buffer_append_string(out, " of stalls");
	} else if (*info->unit.type) {
		buffer_printf(out, "%" PRIu64 " %s", total, unit_words(&info->unit, "").text);
	} else {
		caption_append_scaled(out, info->mode, total, info->unit.decimals);
		buffer_printf(out, " %s",
			      total == 1 && mode->in_caption_of_one ? mode->in_caption_of_one :
								      mode->in_caption);
	}
	caption_append_place(out, profile);
}

void caption_append(struct buffer *out, const struct profile *before, const struct profile *after,
		    bool of_stalls)
{
	if (before) {
		buffer_append_string(out, "Before: ");
		append_profile(out, before, of_stalls);
		buffer_append_string(out, "\nAfter:  ");
	}
	append_profile(out, after, of_stalls);
}
