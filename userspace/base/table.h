/* A hash table from 64-bit keys to pointers that are not NULL. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_slot {
	uint64_t key;
	void *value;
};

struct table {
	struct table_slot *slots;
	size_t count, capacity;
};

void *table_get(const struct table *table, uint64_t key);

/* Adds or replaces. Returns 0 or -ENOMEM; replacing never fails. */
int table_put(struct table *table, uint64_t key, void *value);

/* Returns the value that was there, or NULL. */
void *table_remove(struct table *table, uint64_t key);

/* Calls `drop` once for each entry, and removes those for which it returns true. */
void table_remove_if(struct table *table, bool (*drop)(void *value, void *context), void *context);

/* Frees the slots, not the values. */
void table_free(struct table *table);

/* Declares `slot` as a pointer to each entry in turn. The body must not add or remove any. */
#define table_for_each(slot, table)                                   \
	for (struct table_slot *slot = table_next(table, NULL); slot; \
	     slot = table_next(table, slot))

struct table_slot *table_next(const struct table *table, const struct table_slot *after);
