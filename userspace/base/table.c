#include "base/table.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hash.h"

/* Linear probing: the slot that holds the key, or the free one where it would go. */
static struct table_slot *probe(const struct table *table, uint64_t key)
{
	size_t mask = table->capacity - 1, i = hash_word(key) & mask;

	while (table->slots[i].value && table->slots[i].key != key)
		i = (i + 1) & mask;
	return &table->slots[i];
}

static int grow(struct table *table)
{
	struct table grown = { .count = table->count };

	grown.capacity = table->capacity ? table->capacity * 2 : 16;
	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return -ENOMEM;
	table_for_each(slot, table)
		*probe(&grown, slot->key) = *slot;
	free(table->slots);
	*table = grown;
	return 0;
}

/* Empties a slot, and moves up the entries that were probed past it. */
static void vacate(struct table *table, size_t hole)
{
	size_t mask = table->capacity - 1;

	for (size_t i = (hole + 1) & mask; table->slots[i].value; i = (i + 1) & mask) {
		size_t home = hash_word(table->slots[i].key) & mask;

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			table->slots[hole] = table->slots[i];
			hole = i;
		}
	}
	table->slots[hole].value = NULL;
	table->count--;
}

void *table_get(const struct table *table, uint64_t key)
{
	return table->count ? probe(table, key)->value : NULL;
}

int table_put(struct table *table, uint64_t key, void *value)
{
	struct table_slot *slot;

	if (table->count * 4 >= table->capacity * 3 && !table_get(table, key) && grow(table))
		return -ENOMEM;
	slot = probe(table, key);
	table->count += !slot->value;
	*slot = (struct table_slot){ key, value };
	return 0;
}

void *table_remove(struct table *table, uint64_t key)
{
	void *value = table_get(table, key);

	if (value)
		vacate(table, probe(table, key) - table->slots);
	return value;
}

void table_remove_if(struct table *table, bool (*drop)(void *value, void *context), void *context)
{
	size_t start = 0;

	if (!table->count)
		return;
	/* From a free slot on, entries only ever move to slots that are still to be visited. */
	while (table->slots[start].value)
		start++;
	for (size_t step = 1; step < table->capacity; step++) {
		size_t i = (start + step) & (table->capacity - 1);

		while (table->slots[i].value && drop(table->slots[i].value, context))
			vacate(table, i);
	}
}

struct table_slot *table_next(const struct table *table, const struct table_slot *after)
{
	for (size_t i = after ? after - table->slots + 1 : 0; i < table->capacity; i++)
		if (table->slots[i].value)
			return &table->slots[i];
	return NULL;
}

void table_free(struct table *table)
{
	free(table->slots);
	*table = (struct table){ 0 };
}
