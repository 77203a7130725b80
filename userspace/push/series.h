/* An interval as Pyroscope takes it: by service, by function, and with no labels on samples. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

struct series_stack {
	const char *service;
	struct sample sample;
};

/* The same interval always gives the same list: a position counts its stacks. */
struct series_list {
	ARRAY(struct series_stack) stacks; /* sorted by service */
};

/* Adds the strings and stacks that it needs to the interval. Returns 0 or a negative errno. */
int series_list_make(struct series_list *list, struct profile *interval);
