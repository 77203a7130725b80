/* Finds the word that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

/* Set `typed` and zero the rest, offer each known word, then read `best`, which may stay NULL. */
struct suggestion {
	const char *typed;
	const char *best;
	size_t distance;
};

void suggest_offer(struct suggestion *suggestion, const char *word);
