#include <errno.h>

#include "binary/elf/lines.h"
#include "binary/unwind/go_table.h"

typedef ARRAY(struct go_run) run_list;

/* Of the function at hand. */
struct reading {
	struct lines *lines;
	const struct go_function *function;
	run_list files, numbers, calls;
	ARRAY(struct go_call) tree;
	ARRAY(uint32_t) places; /* of the tree's calls */
};

/* Returns the highest value. */
static int32_t read_runs(struct reading *reading, struct reader bytes, run_list *runs)
{
	uint64_t end = reading->function->start + reading->function->size;
	struct go_run run = go_runs_start(reading->function);
	int32_t most = -1;

	runs->count = 0;
	while (run.end < end && go_runs_next(&bytes, &run)) {
		run.end = MIN(run.end, end);
		most = MAX(most, run.value);
		if (array_push(runs, run))
			reading->lines->error = -ENOMEM;
	}
	return most;
}

static int32_t value_at(const run_list *runs, uint64_t address)
{
	size_t at = array_count_while(run, runs, run->end <= address);

	return at < runs->count ? runs->items[at].value : -1;
}

static const char *file_at(const struct reading *reading, uint64_t address)
{
	return go_function_file(reading->function, value_at(&reading->files, address));
}

/* A call's site tells where it was made, and within which other call. */
static bool add_calls(struct reading *reading, size_t count)
{
	struct lines *lines = reading->lines;

	if (count > reading->function->size || array_reserve(&reading->tree, count) ||
	    array_reserve(&reading->places, count) ||
	    !go_function_calls(reading->function, reading->tree.items, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		const struct go_call *call = &reading->tree.items[i];
		int32_t caller = value_at(&reading->calls, call->site);
		struct index_place place = { .line = value_at(&reading->numbers, call->site),
					     .first_line = call->first_line };

		if (caller >= (int64_t)i)
			return false;
		place.source = lines_add_source(lines, file_at(reading, call->site));
		place.function = lines_add_text(lines, call->name);
		place.caller = caller < 0 ? INDEX_NO_CALLER : reading->places.items[caller];
		reading->places.items[i] = lines_add_place(lines, &place);
	}
	array_for_each(run, &reading->calls)
		if (run->value >= 0)
			lines_add_range(lines, &lines->inlines, run->start, run->end,
					reading->places.items[run->value]);
	return true;
}

static int add_function(const struct go_function *function, void *context)
{
	struct reading *reading = context;
	struct lines *lines = reading->lines;
	int32_t last_call;

	reading->function = function;
	read_runs(reading, function->files, &reading->files);
	read_runs(reading, function->lines, &reading->numbers);
	last_call = read_runs(reading, function->calls, &reading->calls);
	/* Without its calls, the lines of inlined functions would pass for its own. */
	if (last_call >= 0 && !add_calls(reading, (size_t)last_call + 1))
		return lines->error;
	lines_add_range(lines, &lines->first_lines, function->start,
			function->start + function->size, function->first_line);
	array_for_each(run, &reading->numbers) {
		size_t at = array_count_while(file, &reading->files, file->end <= run->start);

		for (; at < reading->files.count && reading->files.items[at].start < run->end;
		     at++) {
			const struct go_run *file = &reading->files.items[at];

			lines_add_line(lines, MAX(run->start, file->start),
				       MIN(run->end, file->end),
				       go_function_file(function, file->value), MAX(run->value, 0));
		}
	}
	return lines->error;
}

void lines_read_go(struct lines *lines, const struct elf_file *file)
{
	struct reading reading = { .lines = lines };

	lines->error = go_table_for_each(file->elf, add_function, &reading);
	array_free(&reading.files);
	array_free(&reading.numbers);
	array_free(&reading.calls);
	array_free(&reading.tree);
	array_free(&reading.places);
}
