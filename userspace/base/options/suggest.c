#include "base/options/suggest.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define MAX_WORD 32
#define MIN_PREFIX 3

/* Insertions, deletions, changes and swaps of neighbours. Letter case is free. */
static size_t edit_distance(const char *typed, size_t rows, const char *word, size_t columns)
{
	unsigned char cost[MAX_WORD + 1][MAX_WORD + 1];

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			size_t best = i + j;

			if (i && j) {
				best = cost[i - 1][j - 1] +
				       (tolower((unsigned char)typed[i - 1]) != word[j - 1]);
				best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1U);
			}
			if (i > 1 && j > 1 && typed[i - 1] == word[j - 2] &&
			    typed[i - 2] == word[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1U);
			cost[i][j] = best;
		}
	}
	return cost[rows][columns];
}

void suggest_offer(struct suggestion *suggestion, const char *word)
{
	size_t typed_size = strlen(suggestion->typed), word_size = strlen(word), distance;

	if (typed_size > MAX_WORD || word_size > MAX_WORD)
		return;
	distance = edit_distance(suggestion->typed, typed_size, word, word_size);
	if (distance > (word_size > 5 ? 2U : 1U) &&
	    !(typed_size >= MIN_PREFIX && text_starts_with(word, suggestion->typed)))
		return;
	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
}
