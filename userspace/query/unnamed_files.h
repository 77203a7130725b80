/* Files whose functions have names on only one side of a diff, as after stripping. */
#pragma once

#include "format/side.h"
#include "profile/profile.h"

/* `share` is the part of that side, up to 1, whose stacks have FILE@0xADDRESS frames of the file.
 */
typedef void unnamed_files_visitor(enum side side, const char *file, double share);

/* Visits them side by side, in the order of their names. Returns 0 or -ENOMEM. */
int unnamed_files_visit(const struct profile *before, const struct profile *after,
			unnamed_files_visitor *visit);
