#include "proc/address_space.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/macros.h"

/* Twice the default of vm.max_map_count. */
#define MAX_MAPPINGS 131072

/* No library fits between two pieces of JIT code that are this close, as a rule. */
#define MAX_SPAN_GAP (2 * MIB)
#define MAX_SPAN_STEPS 1024

struct address_space {
	unsigned int references;
	/* From the highest address down, the order in which the kernel hands them out. */
	ARRAY(struct mapping) mappings;
};

static struct backing *backing_new(const struct map_entry *entry, uint64_t time)
{
	size_t path_size = strlen(entry->path) + 1;
	struct backing *backing = calloc(1, sizeof(*backing) + path_size);

	if (!backing)
		return NULL;
	backing->entry = *entry;
	backing->entry.file_above = NULL;
	backing->path = backing->entry.path = memcpy(backing->own_path, entry->path, path_size);
	backing->time = time;
	backing->references = 1;
	backing->is_file = map_entry_is_file(entry);
	backing->may_be_copy = entry->is_amid_file;
	return backing;
}

void backing_note_sample(struct backing *backing)
{
	backing->sampled = true;
}

void backing_note_comparison(struct backing *backing, bool has_verdict)
{
	backing->may_be_copy = !has_verdict;
}

int backing_set_original(struct backing *backing, const struct map_entry *file, uint64_t bias)
{
	size_t path_size = strlen(file->path) + 1;
	struct original *original = malloc(sizeof(*original) + path_size);

	if (!original)
		return -ENOMEM;
	*original = (struct original){ *file, bias };
	original->entry.file_above = NULL;
	backing->path = original->entry.path = memcpy(original->path, file->path, path_size);
	backing->original = original;
	backing->is_file = true;
	return 0;
}

struct backing *backing_hold(struct backing *backing)
{
	if (backing)
		backing->references++;
	return backing;
}

void backing_drop(struct backing *backing)
{
	if (!backing || --backing->references)
		return;
	free(backing->original);
	free(backing);
}

struct address_space *address_space_hold(struct address_space *space)
{
	if (space)
		space->references++;
	return space;
}

void address_space_drop(struct address_space *space)
{
	if (!space || --space->references)
		return;
	array_for_each(mapping, &space->mappings)
		backing_drop(mapping->backing);
	array_free(&space->mappings);
	free(space);
}

const struct mapping *address_space_mappings(const struct address_space *space, size_t *count)
{
	*count = space ? space->mappings.count : 0;
	return space ? space->mappings.items : NULL;
}

/* The place of the first mapping that starts at or below the address. */
static size_t first_at_or_below(const struct address_space *space, uint64_t address)
{
	return array_count_while(mapping, &space->mappings, mapping->start > address);
}

/* Makes *space one that nobody else holds, with room for two more mappings. */
static int make_own(struct address_space **space)
{
	size_t count;
	const struct mapping *mappings = address_space_mappings(*space, &count);
	struct address_space *own;

	if (count >= MAX_MAPPINGS)
		return -E2BIG;
	if (*space && (*space)->references == 1)
		return array_reserve(&(*space)->mappings, count + 2);
	own = calloc(1, sizeof(*own));
	if (!own || array_grow(&own->mappings.items, &own->mappings.capacity, count + 2,
			       sizeof(*mappings))) {
		free(own);
		return -ENOMEM;
	}
	own->references = 1;
	for (size_t i = 0; i < count; i++) {
		own->mappings.items[own->mappings.count++] = mappings[i];
		backing_hold(mappings[i].backing);
	}
	address_space_drop(*space);
	*space = own;
	return 0;
}

/* Puts `added` in place of the mappings [first, last), less what they have outside it. */
static void splice(struct address_space *space, size_t first, size_t last, struct mapping added)
{
	struct mapping *items = space->mappings.items, pieces[3];
	size_t count = 0;

	if (first < last && items[first].end > added.end) {
		pieces[count] = items[first];
		pieces[count++].start = added.end;
		backing_hold(items[first].backing);
	}
	pieces[count++] = added;
	if (first < last && items[last - 1].start < added.start) {
		pieces[count] = items[last - 1];
		pieces[count++].end = added.start;
		backing_hold(items[last - 1].backing);
	}
	for (size_t i = first; i < last; i++)
		backing_drop(items[i].backing);
	memmove(items + first + count, items + last,
		(space->mappings.count - last) * sizeof(*items));
	memcpy(items + first, pieces, count * sizeof(*items));
	space->mappings.count += count - (last - first);
}

static int add(struct address_space **own, const struct map_entry *entry, uint64_t time,
	       uint64_t since_if_displacing)
{
	struct mapping added = { entry->start, entry->end, 0, NULL };
	int err = entry->start < entry->end ? make_own(own) : -EINVAL;
	struct address_space *space = *own;
	size_t first, last;

	if (err)
		return err;
	added.backing = backing_new(entry, time);
	if (!added.backing)
		return -ENOMEM;
	first = first_at_or_below(space, entry->end - 1);
	for (last = first;
	     last < space->mappings.count && space->mappings.items[last].end > entry->start;
	     last++) {
		struct backing *old = space->mappings.items[last].backing;

		/* /proc shows the present, which is ahead of the events and the samples. */
		old->misdated |= old->is_file && old->time > time &&
				 entry->start <= old->entry.start && old->entry.end <= entry->end;
		added.backing->may_be_copy |=
			(old->is_file || old->may_be_copy) && map_entry_is_nameless(entry);
		if (old->is_file || added.backing->is_file) {
			added.backing->replaced_sampled |= old->sampled;
			added.since = since_if_displacing;
		} else {
			added.backing->sampled |= old->sampled;
		}
	}
	splice(space, first, last, added);
	return added.backing->replaced_sampled;
}

int address_space_map(struct address_space **space, const struct map_entry *entry, uint64_t time)
{
	return add(space, entry, time, 0);
}

int address_space_confirm(struct address_space **space, const struct map_entry *entry,
			  uint64_t time)
{
	const struct mapping *known = address_space_find(*space, entry->start, time);
	const struct map_entry *old = known ? &known->backing->entry : NULL;

	/* Not the device: on overlayfs and btrfs, perf and /proc tell different ones. */
	if (old && known->end >= entry->end && old->inode == entry->inode &&
	    (!entry->inode || old->start - old->offset == entry->start - entry->offset)) {
		/* An event does not tell what lies around a mapping. */
		known->backing->may_be_copy |= entry->is_amid_file && !known->backing->sampled;
		return 0;
	}
	return add(space, entry, time, time);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address,
					 uint64_t time)
{
	size_t place = space ? first_at_or_below(space, address) : 0;
	const struct mapping *mapping;

	if (!space || place == space->mappings.count)
		return NULL;
	mapping = &space->mappings.items[place];
	return address < mapping->end && time >= mapping->since ? mapping : NULL;
}

const struct mapping *address_space_file_below(const struct address_space *space, uint64_t address)
{
	size_t place = space ? first_at_or_below(space, address) : 0;

	if (!space || place == space->mappings.count)
		return NULL;
	return space->mappings.items[place].backing->is_file ? &space->mappings.items[place] : NULL;
}

static bool is_jit_code(const struct backing *backing)
{
	return !backing->is_file && !backing->may_be_copy;
}

static bool spans(const struct mapping *higher)
{
	const struct mapping *lower = higher + 1;

	return is_jit_code(higher->backing) && is_jit_code(lower->backing) &&
	       higher->start - lower->end <= MAX_SPAN_GAP;
}

void address_space_span(const struct address_space *space, const struct mapping *mapping,
			uint64_t *start, uint64_t *end)
{
	const struct mapping *first = space->mappings.items, *high = mapping, *low = mapping;
	const struct mapping *last = first + space->mappings.count - 1;

	while (high > first && mapping - high < MAX_SPAN_STEPS && spans(high - 1))
		high--;
	while (low < last && low - mapping < MAX_SPAN_STEPS && spans(low))
		low++;
	*start = low->start;
	*end = high->end;
}
