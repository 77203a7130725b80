#include "resolve/stack/stack_copy.h"

#include <errno.h>
#include <string.h>

struct unwind_memory {
	const struct stack_copy *copy;
	const struct stack_page *page; /* of the last read */
};

static bool unwind_read(struct unwind_memory *memory, __u64 address, __u64 *word)
{
	uint64_t start = address & ~(SNAPSHOT_PAGE_SIZE - 1);

	array_for_each(page, &memory->copy->pages) {
		if (memory->page && memory->page->address == start)
			break;
		memory->page = *page;
	}
	if (address % 8 || !memory->page || memory->page->address != start)
		return false;
	*word = memory->page->words[(address - start) / 8];
	return true;
}

#include "bpf/condition.h"
#include "bpf/unwind_step.h"

int stack_copy_add(struct stack_copy *copy, uint64_t address, const void *data)
{
	struct stack_page *page = malloc(sizeof(*page));

	if (!page || array_push(&copy->pages, page)) {
		free(page);
		return -ENOMEM;
	}
	page->address = address;
	page->references = 1;
	memcpy(page->words, data, sizeof(page->words));
	return 0;
}

static struct stack_page *find_twin(const struct stack_copy *copy, const struct stack_page *page)
{
	array_for_each(twin, &copy->pages)
		if ((*twin)->address == page->address &&
		    !memcmp((*twin)->words, page->words, sizeof(page->words)))
			return *twin;
	return NULL;
}

size_t stack_copy_share(struct stack_copy *copy, const struct stack_copy *other)
{
	size_t freed = 0;

	array_for_each(page, &copy->pages) {
		struct stack_page *twin = (*page)->references == 1 ? find_twin(other, *page) : NULL;

		if (!twin)
			continue;
		twin->references++;
		free(*page);
		*page = twin;
		freed++;
	}
	return freed;
}

size_t stack_copy_free(struct stack_copy *copy)
{
	size_t freed = 0;

	array_for_each(page, &copy->pages) {
		if (--(*page)->references)
			continue;
		free(*page);
		freed++;
	}
	array_free(&copy->pages);
	return freed;
}

enum stack_end stack_copy_step(const struct stack_copy *copy, struct unwind_state *state,
			       const struct unwind_rule *rule)
{
	return unwind_step(state, rule, &(struct unwind_memory){ .copy = copy });
}

uint32_t stack_copy_find_condition(const struct stack_copy *copy, uint64_t sp, uint64_t futex)
{
	return condition_find_offset(&(struct unwind_memory){ .copy = copy }, sp, futex);
}
