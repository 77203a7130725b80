/* An address leads to the mapping that held it at the time, and to no other. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "proc/address_space.h"

#define PAGE 4096ULL
#define ANONYMOUS 0

static struct address_space *space;

static void drop_space(void)
{
	address_space_drop(space);
	space = NULL;
}

TestSuite(address_space, .fini = drop_space);

static struct map_entry pages(uint64_t first, uint64_t end, uint64_t inode)
{
	return (struct map_entry){ .start = first * PAGE,
				   .end = end * PAGE,
				   .inode = inode,
				   .path = inode ? "/lib/a.so" : "//anon" };
}

static int map(uint64_t first, uint64_t end, uint64_t inode)
{
	struct map_entry entry = pages(first, end, inode);

	return address_space_map(&space, &entry, 1);
}

static int confirm(uint64_t first, uint64_t end, uint64_t inode, uint64_t time)
{
	struct map_entry entry = pages(first, end, inode);

	return address_space_confirm(&space, &entry, time);
}

static struct backing *backing_at(const struct address_space *in, uint64_t address, uint64_t time)
{
	const struct mapping *mapping = address_space_find(in, address, time);

	return mapping ? mapping->backing : NULL;
}

/* One character a page: the inode's digit, or a dot. */
static const char *picture(const struct address_space *of, uint64_t time)
{
	static char text[11];

	for (size_t page = 0; page < sizeof(text) - 1; page++) {
		const struct backing *backing = backing_at(of, page * PAGE, time);

		cr_assert_eq(backing_at(of, (page + 1) * PAGE - 1, time), backing);
		text[page] = (char)(backing ? '0' + backing->entry.inode : '.');
	}
	return text;
}

Test(address_space, a_new_mapping_takes_only_the_part_that_it_overlaps)
{
	cr_assert_str_eq(picture(space, NEVER), "..........");
	map(1, 9, 1);
	map(4, 6, 2);
	cr_assert_str_eq(picture(space, NEVER), ".11122111.");
	map(0, 2, 3);
	map(8, 10, 4);
	cr_assert_str_eq(picture(space, NEVER), "3311221144");
	map(3, 7, 5);
	cr_assert_str_eq(picture(space, NEVER), "3315555144");
	cr_assert_eq(backing_at(space, 7 * PAGE, NEVER)->entry.start, PAGE,
		     "a piece keeps the start that its file offset goes by");
	cr_assert_eq(map(3, 3, 6), -EINVAL);
}

Test(address_space, what_was_found_in_anothers_place_counts_only_from_then_on)
{
	map(0, 4, 1);
	confirm(2, 6, 2, 100);
	confirm(8, 9, 3, 100);
	cr_assert_str_eq(picture(space, 99), "11......3.");
	cr_assert_str_eq(picture(space, 100), "112222..3.");
	map(3, 4, 4);
	cr_assert_str_eq(picture(space, 99), "11.4....3.");
}

Test(address_space, what_was_found_is_misdated_once_an_earlier_event_puts_code_there)
{
	struct backing *found;

	confirm(0, 4, 1, 100);
	found = backing_hold(backing_at(space, 0, NEVER));
	map(1, 2, 1);
	cr_assert_not(found->misdated, "a page of it was only given another protection");
	map(0, 4, 1);
	cr_assert(found->misdated && !backing_at(space, 0, NEVER)->misdated);
	backing_drop(found);
}

Test(address_space, finding_a_known_mapping_again_changes_nothing)
{
	struct map_entry part = pages(2, 4, 1);
	struct backing *known;

	map(0, 4, 1);
	known = backing_at(space, 0, NEVER);
	known->sampled = true;
	part.offset = 2 * PAGE;
	part.device = 7;
	cr_assert_eq(address_space_confirm(&space, &part, 100), 0);
	cr_assert_eq(backing_at(space, 3 * PAGE, 0), known);
	cr_assert_eq(confirm(2, 4, 1, 100), 1, "the same file at another offset is other code");
}

Test(address_space, only_the_replacing_of_sampled_code_is_told)
{
	map(0, 2, 1);
	cr_assert_eq(map(0, 2, 2), 0);
	backing_at(space, 0, NEVER)->sampled = true;
	cr_assert_eq(map(2, 4, 3), 0);
	cr_assert_eq(map(1, 2, ANONYMOUS), 1);

	/* A JIT changes the protection of its pages all the time. */
	backing_at(space, PAGE, NEVER)->sampled = true;
	cr_assert_eq(map(1, 2, ANONYMOUS), 0);
	cr_assert_eq(map(1, 2, 4), 1);
}

Test(address_space, a_fork_shares_the_mappings_until_either_side_maps)
{
	struct address_space *child;

	map(0, 4, 1);
	child = address_space_hold(space);
	confirm(0, 4, 1, 100);
	cr_assert_eq(child, space);
	map(2, 6, 2);
	cr_assert_str_eq(picture(child, NEVER), "1111......");
	cr_assert_str_eq(picture(space, NEVER), "112222....");
	cr_assert_eq(backing_at(child, 0, NEVER), backing_at(space, 0, NEVER));
	address_space_drop(child);
	cr_assert_eq(backing_at(space, 0, NEVER)->references, 1);
}

Test(address_space, shared_memory_and_a_32_bit_vdso_are_no_files)
{
	static const struct {
		struct map_entry entry;
		bool is_file;
	} cases[] = {
		{ { .start = 8 * GIB, .path = "[vdso]" }, true },
		{ { .start = 3 * GIB, .path = "[vdso]" }, false },
		{ { .inode = 1, .path = "/memfd:code (deleted)" }, true },
		{ { .inode = 1, .path = "/dev/zero (deleted)" }, false },
		{ { .inode = 1, .path = "/anon_hugepage (deleted)" }, false },
		{ { .inode = 1, .path = "/SYSV00000000 (deleted)" }, false },
		{ { .path = "[anon:v8]" }, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct map_entry entry = cases[i].entry;

		entry.end = entry.start + PAGE;
		cr_assert_eq(address_space_map(&space, &entry, 1), 0);
		cr_expect_eq(backing_at(space, entry.start, NEVER)->is_file, cases[i].is_file, "%s",
			     entry.path);
	}
}

Test(address_space, a_span_of_jit_code_stops_at_a_file_and_at_a_wide_gap)
{
	uint64_t start, end;

	map(0, 1, ANONYMOUS);
	map(1, 2, 1);
	map(3, 4, ANONYMOUS);
	map(6, 8, ANONYMOUS);
	map(10000, 10001, ANONYMOUS);
	address_space_span(space, address_space_find(space, 6 * PAGE, NEVER), &start, &end);
	cr_assert(start == 3 * PAGE && end == 8 * PAGE);
	address_space_span(space, address_space_find(space, PAGE, NEVER), &start, &end);
	cr_assert(start == PAGE && end == 2 * PAGE);
	cr_assert_eq(address_space_file_below(space, 2 * PAGE)->start, PAGE);
	cr_assert_null(address_space_file_below(space, 5 * PAGE));
}

Test(address_space, the_number_of_mappings_is_bounded)
{
	uint64_t page = 1000000;
	int result;

	while (!(result = map(page, page + 1, ANONYMOUS)) && page)
		page--;
	cr_assert_eq(result, -E2BIG);
	cr_assert_geq(1000000 - page, 65530, "the kernel's default limit");
}

#define MODEL_PAGES 64
#define MODEL_PROCESSES 4

struct model {
	struct address_space *space;
	struct {
		uint64_t inode, since;
	} pages[MODEL_PAGES];
};

static void change_both(struct model *model, unsigned int *seed, uint64_t step)
{
	uint64_t first = rand_r(seed) % MODEL_PAGES, size = 1 + rand_r(seed) % 12, since = 0;
	uint64_t end = MIN(first + size, MODEL_PAGES);
	struct map_entry entry = pages(first, end, step);
	bool is_found = rand_r(seed) % 3 == 0;

	for (uint64_t page = first; page < end; page++)
		if (is_found && model->pages[page].inode)
			since = step;
	for (uint64_t page = first; page < end; page++) {
		model->pages[page].inode = step;
		model->pages[page].since = since;
	}
	cr_assert(!(is_found ? address_space_confirm : address_space_map)(&model->space, &entry,
									  step));
}

static bool agrees(const struct model *model, uint64_t time)
{
	for (uint64_t page = 0; page < MODEL_PAGES; page++) {
		const struct backing *backing = backing_at(model->space, page * PAGE + page, time);
		uint64_t inode = time >= model->pages[page].since ? model->pages[page].inode : 0;

		if ((backing ? backing->entry.inode : 0) != inode)
			return false;
	}
	return true;
}

Test(address_space, agrees_with_a_table_of_pages_through_mappings_forks_and_execs)
{
	struct model models[MODEL_PROCESSES] = { 0 };
	unsigned int seed = 1;

	for (uint64_t step = 1; step <= 5000; step++) {
		struct model *one = &models[rand_r(&seed) % MODEL_PROCESSES], next = { 0 };
		int choice = rand_r(&seed) % 40;

		if (choice > 3) {
			change_both(one, &seed, step);
		} else {
			if (choice)
				next = models[rand_r(&seed) % MODEL_PROCESSES];
			address_space_hold(next.space);
			address_space_drop(one->space);
			*one = next;
		}
		for (size_t i = 0; i < MODEL_PROCESSES; i++)
			if (!agrees(&models[i], step) || !agrees(&models[i], step - step % 16))
				cr_assert_fail("process %zu at step %d", i, (int)step);
	}
	for (size_t i = 0; i < MODEL_PROCESSES; i++)
		address_space_drop(models[i].space);
}
