/* One unusual period, and the thread and the code that account for it. */
#pragma once

#include "profile/wait_kind.h"
#include "query/suspects.h"

struct finding {
	const struct tracks *tracks; /* whose profile has the ids */
	uint64_t start, end;
	uint64_t usual_start, usual_end; /* the time that it is compared with */
	double seconds; /* that were recorded */
	bool is_open; /* it lasts to the end of what was read */
	double load; /* more than usual, or less */
	double usual; /* the whole load in that other time */

	uint32_t root;
	struct labels labels; /* of its largest sample, but a pid or thread only if that has most */
	enum wait_kind kind; /* of a stall */

	ARRAY(uint32_t) path; /* frames, leaf first; it may start and end anywhere in a stack */
	size_t anchor; /* the place of the function that changed most clearly, or the count */
	double share; /* of the load that the path has */

	bool is_tiny; /* too small to show, as one of a single interval may be */
	bool shows_in_root; /* the load of its root has changed too, not only that of a function */
	bool is_hidden;
	const struct finding *replaces; /* a fall at the same time, or NULL */
};

/* `suspect` is the clearest, and `load` the largest change in its period. Returns 0 or -ENOMEM. */
int finding_make(struct finding *finding, struct suspects *suspects, const struct suspect *suspect,
		 double load);

/* Of the time that either of two periods has, the share that both have. */
double finding_overlap(uint64_t start, uint64_t end, uint64_t other_start, uint64_t other_end);
