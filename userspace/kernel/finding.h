/* The result of one check of the host. */
#pragma once

#include "base/macros.h"

enum verdict {
	VERDICT_OK,
	VERDICT_UNKNOWN, /* can't be told from here */
	VERDICT_WARNING, /* spoils profiles */
	VERDICT_FAILURE, /* prevents them */
};

struct finding {
	const char *subject;
	enum verdict verdict;
	char text[256];
	char cure[256]; /* "" if none is needed */
};

void finding_set(struct finding *finding, enum verdict verdict, const char *cure,
		 const char *format, ...) PRINTF_LIKE(4);
