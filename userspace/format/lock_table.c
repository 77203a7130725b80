#include "format/lock_table.h"

#include <errno.h>
#include <inttypes.h>

#include "format/caption.h"
#include "format/json.h"
#include "format/lock_rows.h"

struct lock_table {
	const struct listing *listing;
	const struct label_spec *group; /* of --by, or NULL */
	struct lock_rows rows;
	uint64_t *family_changes; /* so that the rows of a family stay together */
	struct buffer text;
};

/* Threads with nothing to do wait all the time, so their waits go below those for locks. */
static int section_of(enum lock_kind kind)
{
	return (kind > LOCK_GIL) + (kind > LOCK_FUTEX);
}

static const char *const section_titles[] = {
	NULL,
	"Semaphores and other futexes, which may be contention or idling:",
	"Condition variables and joins, which are mostly idling:",
};

static const char *text_of(const struct lock_table *table, uint32_t id)
{
	return wait_cells_text(&table->rows.cells, id);
}

static uint64_t change_of(const struct lock_row *row)
{
	return MAX(row->values[SIDE_AFTER], row->values[SIDE_BEFORE]) -
	       MIN(row->values[SIDE_AFTER], row->values[SIDE_BEFORE]);
}

/* Without a diff, the change is the whole value. In a diff, a family has only one row. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct lock_table *table = context;
	const uint64_t *changes = table->family_changes;
	const struct lock_row *a = left, *b = right;
	int order = COMPARE(section_of(a->kind), section_of(b->kind));

	order = order ?: listing_compare(table->listing, a->values, b->values);
	order = order ?: COMPARE(changes[b->family], changes[a->family]);
	order = order ?: lock_rows_compare_places(&table->rows, &a->place, &b->place);
	order = order ?: COMPARE(b->blame, a->blame);
	order = order ?: COMPARE(change_of(b), change_of(a));
	order = order ?: COMPARE(a->kind, b->kind);
	return order ?: wait_cells_compare(&table->rows.cells, a->holder.text, b->holder.text);
}

static void append_totals(struct buffer *cells, const struct lock_row *row)
{
	uint64_t value = row->values[SIDE_AFTER];

	caption_append_value(cells, PROFILE_LOCK, value);
	if (row->waits) {
		buffer_printf(cells, "\t%" PRIu64 "\t", row->waits);
		caption_append_value(cells, PROFILE_LOCK, (value + row->waits / 2) / row->waits);
	} else {
		buffer_append_string(cells, "\t-\t-"); /* text formats keep no count of waits */
	}
}

static void append_change(struct lock_table *table, const struct lock_row *row)
{
	struct buffer *cells = &table->text;
	double before = listing_share(table->listing, row->values, SIDE_BEFORE),
	       after = listing_share(table->listing, row->values, SIDE_AFTER);

	buffer_append_byte(cells, row->values[SIDE_AFTER] < row->values[SIDE_BEFORE] ? '-' : '+');
	caption_append_value(cells, PROFILE_LOCK, change_of(row));
	buffer_append_byte(cells, '\t');
	caption_append_value(cells, PROFILE_LOCK, row->values[SIDE_BEFORE]);
	buffer_append_byte(cells, '\t');
	caption_append_value(cells, PROFILE_LOCK, row->values[SIDE_AFTER]);
	buffer_printf(cells, "\t%+.2f%%\t%.2f%%\t%.2f%%", after - before, before, after);
}

/* How many objects or sites the row stands for, if `by` is what merges those; else 1. */
static size_t merged_by(const struct lock_table *table, const struct lock_row *row,
			enum format_group by)
{
	return table->listing->options->by == by ? row->place_count : 1;
}

static void append_row(struct lock_table *table, const struct lock_row *row)
{
	struct buffer *cells = &table->text;
	int section = section_of(row->kind);

	if (section != (row > table->rows.all.items ? section_of(row[-1].kind) : 0))
		buffer_printf(cells, "\n%s\n", section_titles[section]);
	if (merged_by(table, row, GROUP_SITE) > 1)
		buffer_printf(cells, "[%zu objects]", row->place_count);
	else
		buffer_append_string(cells, text_of(table, row->place.object));
	buffer_printf(cells, "\t%s\t", lock_kind_name(row->kind));
	if (merged_by(table, row, GROUP_OBJECT) > 1)
		buffer_printf(cells, "[%zu sites]", row->place_count);
	else
		buffer_append_string(cells, text_of(table, row->place.site));
	buffer_append_byte(cells, '\t');
	if (table->rows.has_holders)
		buffer_printf(cells, "%s%s\t", text_of(table, row->holder.text),
			      row->has_other_holders ? " and others" : "");
	if (table->listing->options->absolute)
		listing_append_change(table->listing, cells, row->values);
	else if (table->listing->profiles[SIDE_BEFORE])
		append_change(table, row);
	else
		append_totals(cells, row);
	if (table->group)
		buffer_printf(cells, "\t%s", text_of(table, row->place.group));
	buffer_append_byte(cells, '\n');
}

static void append_object(struct lock_table *table, const struct lock_row *row)
{
	size_t objects = merged_by(table, row, GROUP_SITE),
	       sites = merged_by(table, row, GROUP_OBJECT);
	struct buffer *text = &table->text;

	json_open(text, NULL, '{');
	json_string(text, "object", objects > 1 ? NULL : text_of(table, row->place.object));
	json_integer(text, "objects", objects);
	json_string(text, "kind", lock_kind_name(row->kind));
	json_string(text, "site", sites > 1 ? NULL : text_of(table, row->place.site));
	json_integer(text, "sites", sites);
	json_string(text, "holder",
		    table->rows.has_holders ? text_of(table, row->holder.text) : NULL);
	json_bool(text, "other_holders", row->has_other_holders);
	json_string(text, "group", table->group ? text_of(table, row->place.group) : NULL);
	listing_append_members(table->listing, text, "time", row->values);
	if (!table->listing->profiles[SIDE_BEFORE])
		json_integer(text, "waits", row->waits);
	json_close(text, '}');
}

static int write_rows(struct lock_table *table)
{
	const struct listing *listing = table->listing;
	struct lock_row *rows = table->rows.all.items;
	size_t count = table->rows.all.count;
	size_t limit = listing_begin(listing, &table->text, LISTING_LOCKS, count);
	const char *alignment = listing->profiles[SIDE_BEFORE] ? "llllrrrrrr" : "llllrrrl";

	table->family_changes = calloc(count + 1, sizeof(*table->family_changes));
	if (!table->family_changes)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		table->family_changes[rows[i].family] += change_of(&rows[i]);
	if (count)
		qsort_r(rows, count, sizeof(*rows), compare_rows, table);
	if (!listing->options->json)
		buffer_printf(&table->text, "OBJECT\tKIND\tSITE\t%s%s%s%s\n",
			      table->rows.has_holders ? "HOLDER\t" : "",
			      listing_headings(listing, "TOTAL\tWAITS\tMEAN",
					       "TOTAL+/-\tBEFORE\tAFTER\tSHARE+/-\tBEFORE\tAFTER"),
			      table->group ? "\t" : "", table->group ? table->group->heading : "");
	for (size_t i = 0; i < limit; i++)
		(listing->options->json ? append_object : append_row)(table, &rows[i]);
	return listing_end(listing, &table->text, count - limit,
			   alignment + !table->rows.has_holders);
}

/* "queue (mutex)", with the object or the site as --by says. */
static int visit_rows(struct lock_table *table)
{
	const struct listing *listing = table->listing;
	int err = 0;

	array_for_each(row, &table->rows.all) {
		buffer_resize(&table->text, 0);
		buffer_printf(&table->text, "%s (%s)",
			      text_of(table, listing->options->by == GROUP_SITE ?
						     row->place.site :
						     row->place.object),
			      lock_kind_name(row->kind));
		err = err ?: table->text.error;
		err = err ?: listing->visit(listing->context, table->text.data, row->values);
	}
	return err;
}

int lock_table_list(const struct listing *listing)
{
	struct lock_table table = { .listing = listing,
				    .group = group_label(listing->options->by) };
	int err = lock_rows_count(&table.rows, listing->profiles, listing->options);

	if (!err)
		err = listing->visit ? visit_rows(&table) : write_rows(&table);
	lock_rows_free(&table.rows);
	free(table.family_changes);
	buffer_free(&table.text);
	return err;
}
