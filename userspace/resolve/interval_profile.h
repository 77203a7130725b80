/* From an interval to a profile: ask for the names, and once they have come, write them in.
 */
#pragma once

#include "resolve/interval.h"
#include "resolve/resolver.h"
#include "resolve/symbolizer.h"

/* Asks for all that the interval's frames need. Each distinct frame is looked at once. */
void interval_request_names(const struct interval *interval, const struct symbolizer *symbolizer);

bool interval_has_names(const struct interval *interval, const struct symbolizer *symbolizer);

/* Makes its profile in one mode, and adds its figures to `quality`. Returns 0 or a negative errno.
 */
int interval_to_profile(const struct interval *interval, const struct symbolizer *symbolizer,
			const struct resolver_config *config, enum profile_mode mode,
			struct profile **profile, struct quality *quality);
