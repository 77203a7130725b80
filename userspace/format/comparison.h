/* The arithmetic of a diff: the two sides' values in one unit, and how far they differ by chance.
 */
#pragma once

#include "format/side.h"
#include "profile/profile.h"

/* A margin, so that rounding does not lift a change that lies right on a limit over it. */
#define COMPARISON_ROUNDING 1e-9

enum basis {
	BASIS_VALUES, /* samples or microseconds, as they are */
	BASIS_TIME, /* seconds of CPU or of waiting */
	BASIS_LOAD, /* that, per second of recorded time */
};

struct comparison {
	enum basis basis;
	double weights[SIDE_COUNT]; /* what a value of 1 amounts to */
	double sample; /* the value that counts as one sample */
	double steps[SIDE_COUNT]; /* how many times more it is on a side with a finer unit; or 0 */
	unsigned int decimals; /* of amounts on BASIS_VALUES */
};

/* What a value of 1 amounts to, or 0 if the profile does not tell. */
double comparison_weight(const struct profile *profile, enum basis basis);

/* Its basis is BASIS_VALUES if a side does not tell enough for the one that is wanted. */
struct comparison comparison_of(const struct profile *before, const struct profile *after,
				enum basis wanted);

double comparison_amount(const struct comparison *comparison, enum side side, uint64_t value);

/* AFTER's amount less BEFORE's. */
double comparison_change(const struct comparison *comparison, const uint64_t values[SIDE_COUNT]);

/* Whether sampling alone could have made that change. */
bool comparison_is_noise(const struct comparison *comparison, const uint64_t values[SIDE_COUNT]);
