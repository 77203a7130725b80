/* Tells the reader of a stored profile what its frames lack, as the summary of a run does. */
#pragma once

#include "profile/profile.h"

/* Warns of each cause that at least 1% of the profile has. */
void gaps_warn(const struct profile *profile);
