/* Tells the reader of a stored profile what its frames lack, as the summary of a run does. */
#pragma once

#include "store/store_scan.h"

/*
 * Warns of each cause that at least 1% of the profile has. If its pids were merged, `history` is
 * what it was read with, or NULL, and the example's pid comes from its last hour.
 */
void gaps_warn(const struct profile *profile, const struct store_query *history);
