/* The form of an index: what is written can be found, and no damage makes a look-up stray. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "binary/elf/index_writer.h"
#include "binary/index/index.h"

#define RANGES 600
#define SPACE 20000

static struct index *finish(struct index_writer *writer)
{
	struct index *index;

	cr_assert_eq(index_writer_finish(writer), 0);
	cr_assert_eq(index_open(writer->fd, &index), 0);
	return index;
}

static struct index *index_of_ranges(struct index_writer *writer, const struct index_range *ranges,
				     size_t count)
{
	static const char names[RANGES];
	struct index_range copy[RANGES];

	memcpy(copy, ranges, count * sizeof(*ranges));
	index_writer_start(writer, memfd_create("index", 0));
	index_writer_begin(writer, INDEX_NAMES);
	index_writer_append(writer, names, sizeof(names));
	index_writer_put_ranges(writer, INDEX_FUNCTIONS, copy, count);
	return finish(writer);
}

static const struct index_range *innermost(const struct index_range *ranges, uint64_t address)
{
	const struct index_range *best = NULL;

	for (const struct index_range *range = ranges; range < ranges + RANGES; range++)
		if (address - range->start < range->size &&
		    (!best || range->start > best->start ||
		     (range->start == best->start && range->size < best->size)))
			best = range;
	return best;
}

Test(index, overlapping_ranges_give_what_a_scan_gives)
{
	struct index_range ranges[RANGES];
	struct index_writer writer;
	struct index *index;
	unsigned int seed = 1, wrong = 0;

	for (size_t i = 0; i < RANGES; i++)
		ranges[i] = (struct index_range){ 8 + rand_r(&seed) % (SPACE / 4) * 4,
						  4 + rand_r(&seed) % (i % 20 ? 10 : 200) * 4, i };
	index = index_of_ranges(&writer, ranges, RANGES);
	for (uint64_t address = 0; address < SPACE + 1000; address++) {
		const struct index_range *wanted = innermost(ranges, address);
		struct index_symbol found;

		if (index_find_function(index, address, &found))
			wrong += !wanted || found.start != wanted->start ||
				 found.size != wanted->size;
		else
			wrong += wanted != NULL;
	}
	cr_assert_eq(wrong, 0);
	index_close(index);
}

Test(index, a_range_resumes_far_from_its_start_and_above_4_gib)
{
	const uint64_t far = 0x7000000000;
	struct index_range ranges[] = { { 0x1000, 16, 0 },
					{ far, 1 << 20, 1 },
					{ far + 200000, 8, 2 } };
	struct index_writer writer;
	struct index *index = index_of_ranges(&writer, ranges, ARRAY_SIZE(ranges));
	struct index_symbol found;

	cr_assert(index_find_function(index, far + 900000, &found));
	cr_assert(found.start == far && found.size == 1 << 20);
	cr_assert_not(index_find_function(index, 0x1000 + (1ULL << 32), &found));
	cr_assert_not(index_find_function(index, UINT64_MAX, &found));
	index_close(index);
}

static uint64_t row_address(size_t position)
{
	return 0x400000 + position * 3 + position / 300 * 70000;
}

Test(index, rows_are_found_by_address_and_by_position)
{
	const struct unwind_rule rules[] = { { .kind = UNWIND_NONE }, { .kind = UNWIND_ROOT } };
	struct index_writer writer;
	struct index_row row;
	struct index *index;

	index_writer_start(&writer, memfd_create("index", 0));
	index_writer_begin(&writer, INDEX_RULES);
	index_writer_append(&writer, rules, ARRAY_SIZE(rules));
	index_writer_begin(&writer, INDEX_ROWS);
	for (size_t i = 0; i < 1000; i++)
		index_writer_add(&writer, row_address(i), &(uint16_t){ i % 3 });
	index = finish(&writer);
	for (size_t i = 0; i < 1000; i++) {
		cr_assert_eq(index_rows_up_to(index, row_address(i) - 1), i);
		cr_assert_eq(index_rows_up_to(index, row_address(i)), i + 1);
		cr_assert(index_row_at(index, i, &row) && row.address == row_address(i));
		cr_assert_eq(row.rule->kind, i % 3 == 2 ? UNWIND_UNSUPPORTED : rules[i % 3].kind);
	}
	cr_assert_not(index_row_at(index, 1000, &row));
	index_close(index);
}

Test(index, one_that_is_cut_or_of_another_version_is_refused)
{
	struct index_writer writer;
	struct index *index;
	uint32_t version = INDEX_VERSION + 1;

	index_close(index_of_ranges(&writer, &(struct index_range){ 16, 16, 0 }, 1));
	cr_assert_eq(ftruncate(writer.fd, writer.header.size - 1), 0);
	cr_assert_eq(index_open(writer.fd, &index), -EBADMSG);

	index_close(index_of_ranges(&writer, &(struct index_range){ 16, 16, 0 }, 1));
	cr_assert_gt(pwrite(writer.fd, &version, sizeof(version),
			    offsetof(struct index_header, version)),
		     0);
	cr_assert_eq(index_open(writer.fd, &index), -EBADMSG);
}
