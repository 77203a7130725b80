/* What is typed after "/": text, in either case. If no name holds it, a regular expression. */
#pragma once

#include <regex.h>
#include <stdbool.h>

/* Set the text in a zeroed one, offer it all names, and settle it. */
struct search {
	const char *text; /* NULL or "" for no search */
	bool is_found, is_expression;
	regex_t expression;
	char fault[80]; /* why it is no expression, if that matters */
};

static inline bool search_is_set(const struct search *search)
{
	return search->text && *search->text;
}

void search_offer(struct search *search, const char *name);
void search_settle(struct search *search);

/* False if there is no search. */
bool search_matches(const struct search *search, const char *name);

void search_free(struct search *search);
