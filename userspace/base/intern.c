#include "base/intern.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

#define SMALLEST_BLOCK KIB
#define LARGEST_BLOCK (256 * KIB)

/* A slot holds an id plus one, or 0 when it is free. */
static uint32_t *probe(const struct intern *set, const void *data, size_t size, uint32_t hash)
{
	size_t mask = set->slot_count - 1, i = hash & mask;

	for (; set->slots[i]; i = (i + 1) & mask) {
		const struct intern_entry *entry = &set->entries.items[set->slots[i] - 1];

		if (entry->hash == hash && entry->size == size &&
		    (!size || !memcmp(entry->data, data, size)))
			break;
	}
	return &set->slots[i];
}

static int grow_slots(struct intern *set)
{
	size_t count = set->slot_count ? set->slot_count * 2 : 32;
	uint32_t *slots = calloc(count, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	for (size_t id = 0; id < set->entries.count; id++) {
		size_t i = set->entries.items[id].hash & (count - 1);

		while (slots[i])
			i = (i + 1) & (count - 1);
		slots[i] = id + 1;
	}
	free(set->slots);
	set->slots = slots;
	set->slot_count = count;
	return 0;
}

static const void *keep(struct intern *set, const void *data, size_t size)
{
	size_t padded = (size + 8) & ~(size_t)7;
	char *copy;

	if (padded > set->room_size) {
		size_t block_size = MAX(padded, MIN(set->bytes + SMALLEST_BLOCK, LARGEST_BLOCK));
		char *block = malloc(block_size);

		if (!block || array_push(&set->blocks, block)) {
			free(block);
			return NULL;
		}
		set->room = block;
		set->room_size = block_size;
		set->bytes += block_size;
	}
	copy = set->room;
	if (size)
		memcpy(copy, data, size);
	copy[size] = '\0';
	set->room += padded;
	set->room_size -= padded;
	return copy;
}

int intern_add(struct intern *set, const void *data, size_t size, uint32_t *id)
{
	struct intern_entry entry = { .size = size, .hash = hash_bytes(data, size) };
	uint32_t *slot;

	if (size > INT32_MAX || set->entries.count >= INT32_MAX)
		return -ENOMEM;
	if (set->entries.count * 2 >= set->slot_count && grow_slots(set))
		return -ENOMEM;
	slot = probe(set, data, size, entry.hash);
	if (*slot) {
		*id = *slot - 1;
		return 0;
	}
	entry.data = keep(set, data, size);
	if (!entry.data || array_push(&set->entries, entry))
		return -ENOMEM;
	*slot = set->entries.count;
	*id = *slot - 1;
	return 1;
}

bool intern_find(const struct intern *set, const void *data, size_t size, uint32_t *id)
{
	uint32_t slot = set->slots ? *probe(set, data, size, hash_bytes(data, size)) : 0;

	if (slot)
		*id = slot - 1;
	return slot != 0;
}

void intern_free(struct intern *set)
{
	array_for_each(block, &set->blocks)
		free(*block);
	array_free(&set->blocks);
	array_free(&set->entries);
	free(set->slots);
	*set = (struct intern){ 0 };
}
