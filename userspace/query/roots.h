/* The root frames of a profile's samples, as --by has them, known by ids. */
#pragma once

#include "base/intern.h"
#include "format/spelling.h"

/* Set `by` in a zeroed one. */
struct roots {
	enum format_group by;
	struct intern names; /* safe for a terminal */
	ARRAY(uint32_t) ids; /* by the id of the labels */
};

/* Call it before the samples of an interval are looked up in `ids`. Returns 0 or -ENOMEM. */
int roots_catch_up(struct roots *roots, const struct profile *profile);

static inline const char *roots_name(const struct roots *roots, uint32_t id)
{
	return intern_data(&roots->names, id);
}

void roots_free(struct roots *roots);
