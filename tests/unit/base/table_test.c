#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/table.h"

#define KEYS 700

/* An entry's value is the place of its key here, which says whether it should be in the table. */
static bool present[KEYS];

static void assert_agrees(const struct table *table)
{
	size_t expected = 0, wrong = 0, visited = 0;

	for (size_t key = 0; key < KEYS; key++) {
		expected += present[key];
		wrong += table_get(table, key) != (present[key] ? &present[key] : NULL);
	}
	table_for_each(slot, table)
		visited += slot->value == &present[slot->key];
	cr_assert(!wrong && visited == expected && table->count == expected);
}

static bool drop_every_third(void *value, void *calls)
{
	bool *entry = value;

	*entry = ++*(size_t *)calls % 3;
	return !*entry;
}

Test(table, agrees_with_an_array_through_puts_and_removals)
{
	struct table table = { 0 };
	unsigned int seed = 1;

	for (int round = 0; round < 100; round++) {
		size_t calls = 0, count;

		for (int step = 0; step < 200; step++) {
			size_t key = rand_r(&seed) % KEYS;

			present[key] = step % 4;
			if (present[key])
				cr_assert_eq(table_put(&table, key, &present[key]), 0);
			else
				table_remove(&table, key);
		}
		assert_agrees(&table);
		count = table.count;
		table_remove_if(&table, drop_every_third, &calls);
		cr_assert_eq(calls, count);
		assert_agrees(&table);
	}
	table_free(&table);
	cr_assert_null(table_remove(&table, 0));
}
