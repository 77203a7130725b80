/* An interval as a server takes it: by series, by function, and with no labels on samples. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"

/* State files hold sets of these, so a new one goes last. */
enum series_label {
	SERIES_SERVICE,
	SERIES_HOST,
	SERIES_NAMESPACE,
	SERIES_CONTAINER,
	SERIES_CONTAINER_IN_POD,
	SERIES_POD,
	SERIES_EXECUTABLE,
	SERIES_LABEL_COUNT,
};

/* A bit for each label that tells series apart. 0 stands for the series of the first release. */
typedef uint64_t series_set;

struct series {
	const char *labels[SERIES_LABEL_COUNT]; /* printable; "" for none */
	size_t start, end; /* in the list's samples */
};

/* The same interval and set always give the same list: a position counts its samples. */
struct series_list {
	ARRAY(struct series) series;
	ARRAY(struct sample) samples;
};

/* Adds the strings and stacks that it needs to the interval. Returns 0 or a negative errno. */
int series_list_make(struct series_list *list, struct profile *interval, series_set splits);

void series_list_free(struct series_list *list);
