#include "format/top.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "format/caption.h"
#include "format/columns.h"
#include "format/lock_table.h"
#include "format/stack_set.h"
#include "format/stall_table.h"

struct row_key {
	uint32_t group; /* the root frame with --by; else STACK_SET_NO_ROOT */
	uint32_t name;
	uint32_t is_root; /* a thread may have the name of a function */
};

struct row {
	struct row_key key;
	uint64_t self[SIDE_COUNT], total[SIDE_COUNT];
	const struct stack_entry *counted; /* so that recursion adds to the total once */
};

struct top {
	struct stack_set set;
	enum profile_mode mode;
	const char *group_heading;
	struct intern keys; /* a key's id is its row's place, until the rows are sorted */
	ARRAY(struct row) rows;
	struct buffer cells;
};

static int count_frame(struct top *top, const struct stack_entry *entry, size_t place, size_t leaf)
{
	struct row_key key = {
		.group = top->group_heading ? entry->names[0] : STACK_SET_NO_ROOT,
		.name = entry->names[place],
		.is_root = place == 0,
	};
	struct row *row;
	uint32_t id;
	int added = intern_add(&top->keys, &key, sizeof(key), &id);

	if (added < 0 || (added && array_push(&top->rows, (struct row){ .key = key })))
		return -ENOMEM;
	row = &top->rows.items[id];
	for (int side = 0; side < SIDE_COUNT; side++) {
		if (place == leaf)
			row->self[side] += entry->values[side];
		if (row->counted != entry)
			row->total[side] += entry->values[side];
	}
	row->counted = entry;
	return 0;
}

/* The time is not spent in a waker's frames, so it is the self time of [woken by]. */
static size_t find_leaf(const struct stack_set *set, const struct stack_entry *entry)
{
	for (size_t i = 1; i < entry->depth; i++)
		if (set->kinds.items[entry->names[i]] == FRAME_MARKER &&
		    text_starts_with(stack_set_name(set, entry->names[i]), PROFILE_WOKEN_PREFIX))
			return i;
	return entry->depth - 1;
}

static int count_frames(struct top *top)
{
	array_for_each(entry, &top->set.entries) {
		size_t leaf = find_leaf(&top->set, entry);

		for (size_t i = entry->names[0] == STACK_SET_NO_ROOT; i < entry->depth; i++)
			if (count_frame(top, entry, i, leaf))
				return -ENOMEM;
	}
	return 0;
}

static double share(const struct top *top, const uint64_t values[SIDE_COUNT], enum side side)
{
	return top->set.totals[side] ? 100.0 * values[side] / top->set.totals[side] : 0;
}

static double change(const struct top *top, const uint64_t values[SIDE_COUNT])
{
	return share(top, values, SIDE_AFTER) - share(top, values, SIDE_BEFORE);
}

static int compare_names(const struct top *top, const struct row *a, const struct row *b)
{
	const struct stack_set *set = &top->set;
	int order = COMPARE(a->key.is_root, b->key.is_root);

	if (!order)
		order = strcmp(stack_set_name(set, a->key.name), stack_set_name(set, b->key.name));
	if (!order)
		order = strcmp(stack_set_name(set, a->key.group),
			       stack_set_name(set, b->key.group));
	return order;
}

static int compare_shares(const void *left, const void *right, void *top)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(b->self[SIDE_AFTER], a->self[SIDE_AFTER]);

	if (!order)
		order = COMPARE(b->total[SIDE_AFTER], a->total[SIDE_AFTER]);
	return order ? order : compare_names(top, a, b);
}

/*
 * A change of the total counts half, or else all the callers of a function would stand beside it.
 * It is rounded so that equal gains and losses tie.
 */
static double weight_of_change(const struct top *top, const struct row *row)
{
	return round(1e6 * fmax(fabs(change(top, row->self)), fabs(change(top, row->total)) / 2));
}

static int compare_changes(const void *left, const void *right, void *top)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(weight_of_change(top, b), weight_of_change(top, a));

	if (!order)
		order = COMPARE(change(top, b->self), change(top, a->self));
	return order ? order : compare_shares(a, b, top);
}

static void append_share(struct top *top, const uint64_t values[SIDE_COUNT])
{
	buffer_printf(&top->cells, "%.2f%%\t", share(top, values, SIDE_AFTER));
	caption_append_value(&top->cells, top->mode, values[SIDE_AFTER]);
	buffer_append_byte(&top->cells, '\t');
}

static void append_change(struct top *top, const uint64_t values[SIDE_COUNT])
{
	buffer_printf(&top->cells, "%+.2f%%\t%.2f%%\t%.2f%%\t", change(top, values),
		      share(top, values, SIDE_BEFORE), share(top, values, SIDE_AFTER));
}

static const char *kind_name(const struct top *top, const struct row *row)
{
	if (row->key.is_root)
		return "root";
	switch (top->set.kinds.items[row->key.name]) {
	case FRAME_KERNEL:
		return "kernel";
	case FRAME_JIT:
		return "jit";
	case FRAME_PYTHON:
		return "python";
	case FRAME_JAVA:
		return "java";
	case FRAME_JS:
		return "js";
	default:
		return "-";
	}
}

/* What the table of one profile and that of a diff differ in. */
struct layout {
	const char *headings, *alignment;
	int (*compare)(const void *left, const void *right, void *top);
	void (*append_values)(struct top *top, const uint64_t values[SIDE_COUNT]);
};

static void append_rows(struct top *top, const struct layout *layout, FILE *out, uint64_t wanted)
{
	size_t limit = columns_row_limit(out, top->rows.count, wanted);
	struct buffer *cells = &top->cells;

	buffer_printf(cells, "\n\n%s\tKIND\t", layout->headings);
	if (top->group_heading)
		buffer_printf(cells, "%s\t", top->group_heading);
	buffer_append_string(cells, "FUNCTION\n");
	if (top->rows.count)
		qsort_r(top->rows.items, top->rows.count, sizeof(struct row), layout->compare, top);
	for (size_t i = 0; i < limit; i++) {
		const struct row *row = &top->rows.items[i];

		layout->append_values(top, row->self);
		layout->append_values(top, row->total);
		buffer_printf(cells, "%s\t", kind_name(top, row));
		if (top->group_heading)
			buffer_printf(cells, "%s\t", stack_set_name(&top->set, row->key.group));
		buffer_printf(cells, "%s\n", stack_set_name(&top->set, row->key.name));
	}
	columns_append_omitted(cells, top->rows.count - limit, wanted);
}

static int write_table(FILE *out, const struct profile *before, const struct profile *after,
		       const struct format_options *options, const struct layout *layout)
{
	struct top top = {
		.set = { .spelling = { ESCAPE_TERMINAL, false, options->by },
			 .marks_no_root = true },
		.mode = profile_info(after)->mode,
		.group_heading =
			group_label(options->by) ? group_label(options->by)->heading : NULL,
	};
	struct printer printer = { .file = out };
	int err = stack_set_fill(&top.set, before, after);

	if (!err)
		err = count_frames(&top);
	caption_append(&top.cells, before, after, false);
	if (!err) {
		append_rows(&top, layout, out, options->limit);
		err = columns_print(&printer, &top.cells, layout->alignment);
	}
	buffer_free(&top.cells);
	array_free(&top.rows);
	intern_free(&top.keys);
	stack_set_free(&top.set);
	return printer_finish(&printer, err);
}

int top_write(FILE *out, const struct profile *profile, const struct format_options *options)
{
	static const struct layout layout = { "SELF%\tSELF\tTOTAL%\tTOTAL", "rrrrlll",
					      compare_shares, append_share };

	if (mode_specs[profile_info(profile)->mode].locks_only)
		return lock_table_write(out, NULL, profile, options);
	if (options->stalls)
		return stall_table_write(out, NULL, profile, options);
	return write_table(out, NULL, profile, options, &layout);
}

int top_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		   const struct format_options *options)
{
	static const struct layout layout = { "SELF+/-\tBEFORE\tAFTER\tTOTAL+/-\tBEFORE\tAFTER",
					      "rrrrrrlll", compare_changes, append_change };

	if (options->by == GROUP_SITE || options->by == GROUP_OBJECT)
		return lock_table_write(out, before, after, options);
	if (options->stalls)
		return stall_table_write(out, before, after, options);
	return write_table(out, before, after, options, &layout);
}
