#include "format/top.h"

#include "format/function_table.h"
#include "format/lock_table.h"
#include "format/stall_table.h"

static int list(const struct listing *listing, bool of_locks)
{
	if (of_locks)
		return lock_table_list(listing);
	return listing->options->stalls ? stall_table_list(listing) : function_table_list(listing);
}

int top_write(FILE *out, const struct profile *profile, const struct format_options *options)
{
	const struct listing listing = { .profiles = { profile }, .options = options, .out = out };

	return list(&listing, mode_specs[profile_info(profile)->mode].locks_only);
}

int top_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		   const struct format_options *options)
{
	const struct listing listing = { .profiles = { after, before },
					 .options = options,
					 .comparison = comparison_of(before, after, BASIS_LOAD),
					 .out = out };

	return list(&listing, group_is_of_locks(options->by));
}

int top_visit_diff(const struct profile *before, const struct profile *after,
		   const struct format_options *options, listing_visitor *visit, void *context)
{
	const struct listing listing = { .profiles = { after, before },
					 .options = options,
					 .visit = visit,
					 .context = context };

	return list(&listing, group_is_of_locks(options->by));
}
