#include "screen/search.h"

#include <string.h>

/* Brackets and dots alone are not among them: "[runnable]" would match nearly every name. */
#define OPERATORS "|*+?^$\\"

void search_offer(struct search *search, const char *name)
{
	search->is_found = search->is_found || search_matches(search, name);
}

void search_settle(struct search *search)
{
	int err;

	if (!search_is_set(search) || search->is_found)
		return;
	err = regcomp(&search->expression, search->text, REG_EXTENDED | REG_NOSUB | REG_ICASE);
	search->is_expression = !err && strpbrk(search->text, OPERATORS);
	if (err)
		regerror(err, &search->expression, search->fault, sizeof(search->fault));
	else if (!search->is_expression)
		regfree(&search->expression);
}

bool search_matches(const struct search *search, const char *name)
{
	if (search->is_expression)
		return !regexec(&search->expression, name, 0, NULL, 0);
	return search_is_set(search) && strcasestr(name, search->text);
}

void search_free(struct search *search)
{
	if (search->is_expression)
		regfree(&search->expression);
	*search = (struct search){ 0 };
}
