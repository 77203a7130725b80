/* What timeline and explain share: a range of the history, and an answer in text or JSON. */
#pragma once

#include <sys/ioctl.h>

#include "cli/query.h"

/* Zero it, and parse the options of a query and question_view_options into it. */
struct question {
	struct query query;
	int format; /* of question_view_options */

	/* Set by question_prepare(). */
	uint64_t now;
	struct store_query request;
	struct winsize window; /* of the terminal that gets the answer, or zeroes */
	struct buffer answer;
};

extern const struct option_spec question_view_options[];

/* Both give 0, or the exit status after a logged error. */
int question_prepare(struct question *question, const struct option_result *given);
int question_answer(struct question *question, const struct profile *profile);

/* Opens the object of -f json. */
void question_open_json(struct question *question, const char *kind,
			const struct profile_info *span, const char *host);

void question_free(struct question *question);
