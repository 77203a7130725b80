#include "resolve/quality.h"

#include <string.h>

struct culprit *culprits_add(struct culprits *culprits, const struct culprit *culprit)
{
	struct culprit *smallest = culprits->items;

	for (struct culprit *item = culprits->items; item < culprits->items + MAX_CULPRITS;
	     item++) {
		if (item->cause == culprit->cause && item->pid == culprit->pid &&
		    !strcmp(item->name, culprit->name)) {
			item->value += culprit->value;
			return item;
		}
		if (item->value < smallest->value)
			smallest = item;
	}
	*smallest = *culprit;
	return smallest;
}

const struct culprit *culprits_largest(const struct culprits *culprits, unsigned int cause)
{
	const struct culprit *largest = NULL;

	for (const struct culprit *item = culprits->items; item < culprits->items + MAX_CULPRITS;
	     item++)
		if (item->value && item->cause == cause &&
		    (!largest || item->value > largest->value))
			largest = item;
	return largest;
}
