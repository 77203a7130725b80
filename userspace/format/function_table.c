#include "format/function_table.h"

#include <math.h>
#include <string.h>

#include "format/caption.h"
#include "format/function_rows.h"
#include "format/json.h"

struct function_table {
	const struct listing *listing;
	const struct label_spec *group; /* of --by, or NULL */
	struct function_rows rows;
	struct buffer text;
};

static const char *text_of(const struct function_table *table, uint32_t name)
{
	return name_set_text(&table->rows.names, name);
}

static double change(const struct listing *listing, const uint64_t values[SIDE_COUNT])
{
	if (listing->options->absolute)
		return comparison_change(&listing->comparison, values);
	return listing_share(listing, values, SIDE_AFTER) -
	       listing_share(listing, values, SIDE_BEFORE);
}

static int compare_shares(const void *left, const void *right, void *table)
{
	const struct function_row *a = left, *b = right;
	int order = COMPARE(b->self[SIDE_AFTER], a->self[SIDE_AFTER]);

	order = order ?: COMPARE(b->total[SIDE_AFTER], a->total[SIDE_AFTER]);
	order = order ?: COMPARE(a->is_root, b->is_root);
	order = order ?: strcmp(text_of(table, a->name), text_of(table, b->name));
	return order ?: strcmp(text_of(table, a->group), text_of(table, b->group));
}

static bool is_noise(const struct listing *listing, const uint64_t values[SIDE_COUNT])
{
	return listing->options->absolute && comparison_is_noise(&listing->comparison, values);
}

/*
 * A change of the total counts half, or else all the callers of a function would stand beside it.
 * It is rounded so that equal gains and losses tie.
 */
static double weight_of_change(const struct listing *listing, const struct function_row *row,
			       bool with_noise)
{
	double self = with_noise || !is_noise(listing, row->self) ? change(listing, row->self) : 0;
	double total =
		with_noise || !is_noise(listing, row->total) ? change(listing, row->total) : 0;
	double weight = fmax(fabs(self), fabs(total) / 2);

	return listing->options->absolute ? (float)weight : round(1e6 * weight);
}

static int compare_changes(const void *left, const void *right, void *context)
{
	const struct listing *listing = ((const struct function_table *)context)->listing;
	const struct function_row *a = left, *b = right;

	for (int with_noise = !listing->options->absolute; with_noise <= 1; with_noise++) {
		double more = weight_of_change(listing, b, with_noise) -
			      weight_of_change(listing, a, with_noise);

		if (more)
			return COMPARE(more, 0);
	}
	return COMPARE(change(listing, b->self), change(listing, a->self)) ?:
		       compare_shares(a, b, context);
}

static void append_values(struct function_table *table, const uint64_t values[SIDE_COUNT])
{
	const struct listing *listing = table->listing;
	const struct profile_info *info = profile_info(listing->profiles[SIDE_AFTER]);
	double share = listing_share(listing, values, SIDE_AFTER);

	if (listing->options->absolute) {
		listing_append_change(listing, &table->text, values);
	} else if (listing->profiles[SIDE_BEFORE]) {
		buffer_printf(&table->text, "%+.2f%%\t%.2f%%\t%.2f%%", change(listing, values),
			      listing_share(listing, values, SIDE_BEFORE), share);
	} else {
		buffer_printf(&table->text, "%.2f%%\t", share);
		caption_append_scaled(&table->text, info->mode, values[SIDE_AFTER],
				      info->unit.decimals);
	}
	buffer_append_byte(&table->text, '\t');
}

/* NULL for native code and markers. */
static const char *kind_name(const struct function_table *table, const struct function_row *row)
{
	static const char *const names[] = {
		[FRAME_KERNEL] = "kernel", [FRAME_JIT] = "jit", [FRAME_PYTHON] = "python",
		[FRAME_JAVA] = "java",	   [FRAME_JS] = "js",
	};
	uint8_t kind = table->rows.names.kinds.items[row->name];

	if (row->is_root)
		return "root";
	return kind < ARRAY_SIZE(names) ? names[kind] : NULL;
}

static void append_row(struct function_table *table, const struct function_row *row)
{
	append_values(table, row->self);
	append_values(table, row->total);
	buffer_printf(&table->text, "%s\t", kind_name(table, row) ?: "-");
	if (table->group)
		buffer_printf(&table->text, "%s\t", text_of(table, row->group));
	buffer_printf(&table->text, "%s\n", text_of(table, row->name));
}

static void append_object(struct function_table *table, const struct function_row *row)
{
	struct buffer *text = &table->text;

	json_open(text, NULL, '{');
	json_string(text, "function", text_of(table, row->name));
	json_string(text, "kind", kind_name(table, row));
	json_string(text, "group", table->group ? text_of(table, row->group) : NULL);
	listing_append_members(table->listing, text, "self", row->self);
	listing_append_members(table->listing, text, "total", row->total);
	json_close(text, '}');
}

static int write_rows(struct function_table *table)
{
	const struct listing *listing = table->listing;
	bool is_diff = listing->profiles[SIDE_BEFORE], json = listing->options->json;
	struct function_row *rows = table->rows.all.items;
	size_t count = table->rows.all.count + table->rows.dropped;
	size_t limit = listing_begin(listing, &table->text, LISTING_FUNCTIONS, count);

	if (count)
		qsort_r(rows, table->rows.all.count, sizeof(*rows), table->rows.compare, table);
	if (!json)
		buffer_printf(&table->text, "%s\tKIND\t%s%sFUNCTION\n",
			      is_diff ? "SELF+/-\tBEFORE\tAFTER\tTOTAL+/-\tBEFORE\tAFTER" :
					"SELF%\tSELF\tTOTAL%\tTOTAL",
			      table->group ? table->group->heading : "", table->group ? "\t" : "");
	for (size_t i = 0; i < limit; i++)
		(json ? append_object : append_row)(table, &rows[i]);
	return listing_end(listing, &table->text, count - limit, is_diff ? "rrrrrrlll" : "rrrrlll");
}

static int visit_rows(const struct function_table *table)
{
	const struct listing *listing = table->listing;
	int err = 0;

	array_for_each(row, &table->rows.all)
		err = err ?: listing->visit(listing->context, text_of(table, row->name), row->self);
	return err;
}

int function_table_list(const struct listing *listing)
{
	struct function_table table = {
		.listing = listing,
		.group = group_label(listing->options->by),
		.rows.names = { .profiles = { listing->profiles[SIDE_AFTER],
					      listing->profiles[SIDE_BEFORE] },
				.spelling = { ESCAPE_TERMINAL, false, listing->options->by },
				.merges_lines = listing->visit },
		.rows.wanted = listing->visit ? 0 : listing_most_rows(listing),
		.rows.compare = listing->profiles[SIDE_BEFORE] ? compare_changes : compare_shares,
		.rows.context = &table,
	};
	int err = function_rows_count(&table.rows);

	if (!err)
		err = listing->visit ? visit_rows(&table) : write_rows(&table);
	buffer_free(&table.text);
	function_rows_free(&table.rows);
	return err;
}
