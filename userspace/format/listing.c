#include "format/listing.h"

#include <math.h>

#include "base/clock.h"
#include "format/caption.h"
#include "format/columns.h"
#include "format/json.h"

#define NOISE_MARK "~"

static enum profile_mode mode_of(const struct listing *listing)
{
	return profile_info(listing->profiles[SIDE_AFTER])->mode;
}

double listing_share(const struct listing *listing, const uint64_t values[SIDE_COUNT],
		     enum side side)
{
	uint64_t total = profile_total(listing->profiles[side]);

	return total ? 100.0 * (double)values[side] / (double)total : 0;
}

int listing_compare(const struct listing *listing, const uint64_t a[SIDE_COUNT],
		    const uint64_t b[SIDE_COUNT])
{
	const struct comparison *comparison = &listing->comparison;

	if (!listing->options->absolute)
		return 0;
	return comparison_is_noise(comparison, a) - comparison_is_noise(comparison, b) ?:
		       COMPARE(fabs(comparison_change(comparison, b)),
			       fabs(comparison_change(comparison, a)));
}

static double total_of(const struct listing *listing, enum side side)
{
	return comparison_amount(&listing->comparison, side,
				 profile_total(listing->profiles[side]));
}

/* Loads have three decimals, or what it takes to show four digits of the larger total. */
static void append_amount(const struct listing *listing, struct buffer *text, double amount)
{
	double total = fmax(total_of(listing, SIDE_BEFORE), total_of(listing, SIDE_AFTER));

	if (listing->comparison.basis == BASIS_LOAD)
		buffer_printf(text, "%.*f", (int)fmin(3 + fmax(ceil(-log10(total * 1.0005)), 0), 9),
			      amount);
	else
		caption_append_scaled(text, mode_of(listing), (uint64_t)amount,
				      listing->comparison.decimals);
}

const char *listing_headings(const struct listing *listing, const char *of_one, const char *of_diff)
{
	if (!listing->options->absolute)
		return listing->profiles[SIDE_BEFORE] ? of_diff : of_one;
	return listing->comparison.basis == BASIS_LOAD ? "LOAD+/-\tBEFORE\tAFTER" :
							 "TIME+/-\tBEFORE\tAFTER";
}

void listing_append_change(const struct listing *listing, struct buffer *text,
			   const uint64_t values[SIDE_COUNT])
{
	const struct comparison *comparison = &listing->comparison;
	double change = comparison_change(comparison, values);

	buffer_printf(text, "%s%c", comparison_is_noise(comparison, values) ? NOISE_MARK : "",
		      change < 0 ? '-' : '+');
	append_amount(listing, text, fabs(change));
	for (int side = SIDE_BEFORE; side >= SIDE_AFTER; side--) {
		buffer_append_byte(text, '\t');
		append_amount(listing, text, comparison_amount(comparison, side, values[side]));
	}
}

static void append_legend(const struct listing *listing, struct buffer *text)
{
	if (listing->comparison.basis == BASIS_LOAD) {
		buffer_printf(text, "\nLoad in %s: ", mode_specs[mode_of(listing)].load_unit);
		append_amount(listing, text, total_of(listing, SIDE_BEFORE));
		buffer_append_string(text, " before, ");
		append_amount(listing, text, total_of(listing, SIDE_AFTER));
		buffer_append_string(text, " after");
	} else {
		buffer_append_string(text,
				     "\nPlain values, as a side's length or rate is not known");
	}
	buffer_append_string(text, ". " NOISE_MARK " marks a change within noise.");
}

struct key {
	char text[48];
};

static struct key key_of(const char *name, const char *measure, const char *side)
{
	struct key key;

	(void)snprintf(key.text, sizeof(key.text), "%s%s%s", name, measure, side);
	return key;
}

static void append_if_known(struct buffer *text, const char *key, bool is_known, double value)
{
	if (is_known)
		json_real(text, key, value);
	else
		json_string(text, key, NULL);
}

void listing_append_members(const struct listing *listing, struct buffer *text, const char *name,
			    const uint64_t values[SIDE_COUNT])
{
	const struct comparison *comparison = &listing->comparison;
	bool is_diff = listing->profiles[SIDE_BEFORE];

	for (int side = is_diff ? SIDE_BEFORE : SIDE_AFTER; side >= SIDE_AFTER; side--) {
		const char *end = side == SIDE_BEFORE ? "_before" : is_diff ? "_after" : "";
		double weight = comparison_weight(listing->profiles[side], BASIS_LOAD);

		json_integer(text, key_of(name, "", end).text, values[side]);
		json_real(text, key_of(name, "_percent", end).text,
			  listing_share(listing, values, side));
		append_if_known(text, key_of(name, "_load", end).text, weight > 0,
				weight * (double)values[side]);
	}
	if (is_diff)
		json_real(text, key_of(name, "_change", "").text,
			  listing->options->absolute ?
				  comparison_change(comparison, values) :
				  listing_share(listing, values, SIDE_AFTER) -
					  listing_share(listing, values, SIDE_BEFORE));
	if (listing->options->absolute)
		json_bool(text, key_of(name, "_within_noise", "").text,
			  comparison_is_noise(comparison, values));
}

static void append_profile(struct buffer *text, const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	double weight = comparison_weight(profile, BASIS_LOAD);

	json_string(text, "host", info->host ? profile_string(profile, info->host) : NULL);
	if (info->start) {
		json_period(text, info->start, info->start + info->duration);
	} else {
		json_string(text, "start", NULL);
		json_string(text, "end", NULL);
	}
	append_if_known(text, "recorded_seconds", profile_recorded_time(info),
			(double)profile_recorded_time(info) / SECOND);
	json_integer(text, "total", profile_total(profile));
	if (!unit_is_plain(&info->unit))
		json_string(text, "unit",
			    unit_words(&info->unit, mode_specs[info->mode].unit).text);
	append_if_known(text, "total_load", weight > 0, weight * (double)profile_total(profile));
}

static void begin_json(const struct listing *listing, struct buffer *text, enum listing_kind kind)
{
	static const char *const kinds[] = { "top", "stalls", "locks" };
	const struct mode_spec *mode = &mode_specs[mode_of(listing)];
	bool is_diff = listing->profiles[SIDE_BEFORE];
	struct unit unit = profile_info(listing->profiles[SIDE_AFTER])->unit;

	json_open_answer(text, is_diff ? "diff" : kinds[kind], mode_of(listing), listing->options);
	json_open(text, "units", '{');
	json_string(text, "value", unit_words(&unit, mode->unit).text);
	unit.decimals = listing->comparison.decimals;
	json_string(text, "load", mode->load_unit);
	if (is_diff)
		json_string(text, "change",
			    !listing->options->absolute ? "percentage points" :
			    listing->comparison.basis == BASIS_LOAD ?
							  mode->load_unit :
							  unit_words(&unit, mode->unit).text);
	json_close(text, '}');
	if (is_diff) {
		json_string(text, "table", kinds[kind]);
		json_bool(text, "absolute", listing->options->absolute);
		for (int side = SIDE_BEFORE; side >= SIDE_AFTER; side--) {
			json_open(text, side == SIDE_BEFORE ? "before" : "after", '{');
			append_profile(text, listing->profiles[side]);
			json_close(text, '}');
		}
	} else {
		append_profile(text, listing->profiles[SIDE_AFTER]);
	}
	json_open(text, "rows", '[');
}

size_t listing_most_rows(const struct listing *listing)
{
	const struct format_options *options = listing->options;

	return options->limit ?: (options->json ? SIZE_MAX : columns_terminal_rows(options));
}

size_t listing_begin(const struct listing *listing, struct buffer *text, enum listing_kind kind,
		     size_t count)
{
	const struct format_options *options = listing->options;

	if (options->json) {
		begin_json(listing, text, kind);
		return MIN(count, listing_most_rows(listing));
	}
	caption_append(text, listing->profiles[SIDE_BEFORE], listing->profiles[SIDE_AFTER],
		       kind == LISTING_STALLS);
	if (options->absolute)
		append_legend(listing, text);
	buffer_append_string(text, "\n\n");
	return MIN(count, listing_most_rows(listing));
}

int listing_end(const struct listing *listing, struct buffer *text, size_t omitted,
		const char *alignment)
{
	struct printer printer = { .file = listing->out };

	if (!listing->options->json) {
		columns_append_omitted(text, omitted, listing->options->limit);
		return printer_finish(&printer, columns_print(&printer, text, alignment));
	}
	json_close(text, ']');
	json_integer(text, "omitted_rows", omitted);
	buffer_append_string(text, "}\n");
	printer.text = *text;
	*text = (struct buffer){ 0 };
	return printer_finish(&printer, 0);
}
