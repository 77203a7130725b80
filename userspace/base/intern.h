/* Gives each distinct run of bytes a number: 0, 1, 2 and so on. A zeroed set is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct intern_entry {
	const void *data;
	uint32_t size, hash;
};

struct intern {
	ARRAY(struct intern_entry) entries;
	ARRAY(char *) blocks;
	char *room;
	size_t room_size;
	size_t bytes; /* held in blocks */
	uint32_t *slots;
	size_t slot_count;
};

/* Returns 1 if the bytes are new, 0 if they were there, or -ENOMEM. Zero a struct's padding. */
int intern_add(struct intern *set, const void *data, size_t size, uint32_t *id);

bool intern_find(const struct intern *set, const void *data, size_t size, uint32_t *id);

/* The bytes of an id: aligned to 8, followed by a NUL, and in place until intern_free(). */
static inline const void *intern_data(const struct intern *set, uint32_t id)
{
	return set->entries.items[id].data;
}

static inline size_t intern_size(const struct intern *set, uint32_t id)
{
	return set->entries.items[id].size;
}

static inline uint32_t intern_count(const struct intern *set)
{
	return set->entries.count;
}

void intern_free(struct intern *set);
