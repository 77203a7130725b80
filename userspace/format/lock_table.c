#include "format/lock_table.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "format/caption.h"
#include "format/columns.h"
#include "format/spelling.h"
#include "format/stack_set.h"
#include "profile/lock_site.h"

#define UNKNOWN "[unknown]"

/* Of an interpreter's own threading library, below the site of a wait. */
#define MAX_LIBRARY_FRAMES 16

/* Ids of spelled texts. */
struct place {
	uint32_t object, site, group;
};

struct row {
	struct place place; /* the first of those that were merged */
	size_t place_count;
	enum lock_kind kind;
	uint64_t values[SIDE_COUNT], waits;
};

struct lock_table {
	const struct profile *profiles[SIDE_COUNT]; /* SIDE_BEFORE is NULL but in a diff */
	const struct format_options *options;
	const char *group_heading;
	struct intern texts, places;
	struct intern keys; /* a key's id is its row's place, until the rows are sorted */
	ARRAY(struct row) rows;
	ARRAY(const char *) names, sources; /* of one stack's frames */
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

/* Takes what was spelled into table->text. A failure is left in its error. */
static uint32_t take_text(struct lock_table *table)
{
	uint32_t id = 0;

	if (!table->text.size)
		buffer_append_string(&table->text, UNKNOWN);
	if (!table->text.error &&
	    intern_add(&table->texts, table->text.data, table->text.size, &id) < 0)
		table->text.error = -ENOMEM;
	buffer_resize(&table->text, 0);
	return id;
}

static uint32_t spell_object(struct lock_table *table)
{
	const char *leaf = table->names.count ? table->names.items[0] : "";

	if (text_starts_with(leaf, PROFILE_LOCK_PREFIX) && text_ends_with(leaf, "]")) {
		spelling_append_name(&table->text, leaf + strlen(PROFILE_LOCK_PREFIX),
				     ESCAPE_TERMINAL);
		if (!table->text.error)
			buffer_resize(&table->text, table->text.size - strlen("]"));
	} else if (strcmp(leaf, PROFILE_LOST) == 0) {
		buffer_append_string(&table->text, leaf);
	}
	return take_text(table);
}

/*
 * If the site is in the file of an interpreter that is running a function, it becomes that
 * function. Both are places in the stack.
 */
static void find_interpreted_site(const struct lock_table *table, const struct profile *profile,
				  const uint32_t *frames, struct lock_site *site)
{
	const char **names = table->names.items;
	size_t depth = table->names.count, at = site->frame, count = 0, places[MAX_LIBRARY_FRAMES];
	const char *interpreted[MAX_LIBRARY_FRAMES];
	uint32_t file = at < depth ? profile_frame(profile, frames[at])->path : 0;
	bool is_own = site->kind == LOCK_GIL || site->kind == LOCK_MONITOR ||
		      (at < depth && lock_site_is_interpreters(names[at]));

	for (; at < depth && count < MAX_LIBRARY_FRAMES; at++) {
		const struct frame *frame = profile_frame(profile, frames[at]);

		if (frame_is_interpreted(frame)) {
			places[count] = at;
			interpreted[count++] = names[at];
		} else if (frame->path != file && frame->kind != FRAME_JIT && !is_own && !count) {
			return;
		}
	}
	if (!count)
		return;
	*site = lock_site_find_interpreted(interpreted, count, site->kind);
	site->frame = places[site->frame];
}

static int find_place(struct lock_table *table, const struct profile *profile,
		      const struct sample *sample, struct place *place, enum lock_kind *kind)
{
	struct spelling spelling = { .escaping = ESCAPE_TERMINAL, .by = table->options->by };
	size_t depth;
	const uint32_t *frames = profile_stack(profile, sample->stack, &depth);
	size_t first_user = 0;
	struct lock_site site = { .kind = LOCK_FUTEX };

	table->names.count = table->sources.count = 0;
	for (size_t i = 0; i < depth; i++) {
		const struct frame *frame = profile_frame(profile, frames[i]);

		if (array_push(&table->names, profile_string(profile, frame->name)) ||
		    array_push(&table->sources, profile_string(profile, frame->source)))
			return -ENOMEM;
		if (frame->kind == FRAME_KERNEL)
			first_user = i + 1;
	}
	place->object = spell_object(table);

	if (first_user < depth)
		site = lock_site_find_with_sources(table->names.items + first_user,
						   table->sources.items + first_user,
						   depth - first_user);
	site.frame += first_user;
	if (depth && lock_kind_of_object(table->names.items[0]) != LOCK_FUTEX)
		site.kind = lock_kind_of_object(table->names.items[0]);
	else if (site.kind == LOCK_FUTEX && depth)
		site.kind = lock_kind_by_name(
			profile_string(profile, profile_frame(profile, frames[0])->note));
	find_interpreted_site(table, profile, frames, &site);
	*kind = site.kind;
	if (site.frame < depth) {
		struct frame frame = *profile_frame(profile, frames[site.frame]);

		/* A line is one site however many copies of it the compiler made. */
		spelling.offsets = !table->options->no_offsets && !frame.source;
		frame.flags &= ~FRAME_INLINED;
		spelling_append_frame(&table->text, profile, &frame, &spelling);
	}
	place->site = take_text(table);

	if (table->group_heading)
		spelling_append_root(&table->text, profile, sample, &spelling);
	place->group = take_text(table);
	return table->text.error;
}

static int add_sample(struct lock_table *table, enum side side, const struct sample *sample)
{
	struct row fresh = { 0 }, *row;
	int err = find_place(table, table->profiles[side], sample, &fresh.place, &fresh.kind),
	    is_new;
	struct place key = fresh.place;
	uint32_t id;

	if (err)
		return err;
	is_new = intern_add(&table->places, &key, sizeof(key), &id);
	if (table->options->by == GROUP_OBJECT)
		key.site = 0;
	/* One call of pthread_cond_wait waits for two kinds of object, which stay apart. */
	if (table->options->by == GROUP_SITE)
		key.object = fresh.kind;
	err = intern_add(&table->keys, &key, sizeof(key), &id);
	if (is_new < 0 || err < 0 || (err && array_push(&table->rows, fresh)))
		return -ENOMEM;
	row = &table->rows.items[id];
	row->place_count += is_new;
	row->values[side] += sample->value;
	row->waits += sample->waits;
	if (row->kind == LOCK_FUTEX)
		row->kind = fresh.kind;
	return 0;
}

static int add_profile(struct lock_table *table, enum side side)
{
	size_t count;
	const struct sample *samples = profile_samples(table->profiles[side], &count);
	int err = 0;

	for (size_t i = 0; i < count && !err; i++)
		err = add_sample(table, side, &samples[i]);
	return err;
}

static const char *text_of(const struct lock_table *table, uint32_t id)
{
	return intern_data(&table->texts, id);
}

static uint64_t change_of(const struct row *row)
{
	return MAX(row->values[SIDE_AFTER], row->values[SIDE_BEFORE]) -
	       MIN(row->values[SIDE_AFTER], row->values[SIDE_BEFORE]);
}

/* Without a diff, the change is the whole value. */
static int compare_rows(const void *left, const void *right, void *table)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(section_of(a->kind), section_of(b->kind));

	if (!order)
		order = COMPARE(change_of(b), change_of(a));
	if (!order)
		order = strcmp(text_of(table, a->place.object), text_of(table, b->place.object));
	if (!order)
		order = strcmp(text_of(table, a->place.site), text_of(table, b->place.site));
	return order ? order : COMPARE(a->place.group, b->place.group);
}

static void append_totals(struct buffer *cells, const struct row *row)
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

static double share_of(const struct lock_table *table, const struct row *row, enum side side)
{
	uint64_t total = profile_total(table->profiles[side]);

	return total ? 100.0 * (double)row->values[side] / (double)total : 0;
}

static void append_change(struct lock_table *table, const struct row *row)
{
	struct buffer *cells = &table->text;
	double before = share_of(table, row, SIDE_BEFORE), after = share_of(table, row, SIDE_AFTER);

	buffer_append_byte(cells, row->values[SIDE_AFTER] < row->values[SIDE_BEFORE] ? '-' : '+');
	caption_append_value(cells, PROFILE_LOCK, change_of(row));
	buffer_append_byte(cells, '\t');
	caption_append_value(cells, PROFILE_LOCK, row->values[SIDE_BEFORE]);
	buffer_append_byte(cells, '\t');
	caption_append_value(cells, PROFILE_LOCK, row->values[SIDE_AFTER]);
	buffer_printf(cells, "\t%+.2f%%\t%.2f%%\t%.2f%%", after - before, before, after);
}

static void append_row(struct lock_table *table, const struct row *row)
{
	struct buffer *cells = &table->text;
	bool merged = row->place_count > 1;

	if (merged && table->options->by == GROUP_SITE)
		buffer_printf(cells, "[%zu objects]", row->place_count);
	else
		buffer_append_string(cells, text_of(table, row->place.object));
	buffer_printf(cells, "\t%s\t", lock_kind_name(row->kind));
	if (merged && table->options->by == GROUP_OBJECT)
		buffer_printf(cells, "[%zu sites]", row->place_count);
	else
		buffer_append_string(cells, text_of(table, row->place.site));
	buffer_append_byte(cells, '\t');
	if (table->profiles[SIDE_BEFORE])
		append_change(table, row);
	else
		append_totals(cells, row);
	if (table->group_heading)
		buffer_printf(cells, "\t%s", text_of(table, row->place.group));
	buffer_append_byte(cells, '\n');
}

static void append_rows(struct lock_table *table, size_t limit)
{
	struct buffer *cells = &table->text;
	int section = 0;

	caption_append(cells, table->profiles[SIDE_BEFORE], table->profiles[SIDE_AFTER]);
	buffer_printf(cells, "\n\nOBJECT\tKIND\tSITE\t%s",
		      table->profiles[SIDE_BEFORE] ?
			      "TOTAL+/-\tBEFORE\tAFTER\tSHARE+/-\tBEFORE\tAFTER" :
			      "TOTAL\tWAITS\tMEAN");
	if (table->group_heading)
		buffer_printf(cells, "\t%s", table->group_heading);
	buffer_append_byte(cells, '\n');
	if (table->rows.count)
		qsort_r(table->rows.items, table->rows.count, sizeof(struct row), compare_rows,
			table);
	for (size_t i = 0; i < limit; i++) {
		const struct row *row = &table->rows.items[i];

		if (section_of(row->kind) != section) {
			section = section_of(row->kind);
			buffer_printf(cells, "\n%s\n", section_titles[section]);
		}
		append_row(table, row);
	}
	columns_append_omitted(cells, table->rows.count - limit);
}

int lock_table_write(FILE *out, const struct profile *before, const struct profile *after,
		     const struct format_options *options)
{
	struct lock_table table = {
		.profiles = { [SIDE_BEFORE] = before, [SIDE_AFTER] = after },
		.options = options,
		.group_heading =
			group_label(options->by) ? group_label(options->by)->heading : NULL,
	};
	struct printer printer = { .file = out };
	int err = add_profile(&table, SIDE_AFTER);

	if (!err && before)
		err = add_profile(&table, SIDE_BEFORE);
	if (!err) {
		append_rows(&table, columns_row_limit(out, table.rows.count));
		err = columns_print(&printer, &table.text, before ? "lllrrrrrr" : "lllrrrl");
	}
	intern_free(&table.texts);
	intern_free(&table.places);
	intern_free(&table.keys);
	array_free(&table.rows);
	array_free(&table.names);
	array_free(&table.sources);
	buffer_free(&table.text);
	return printer_finish(&printer, err);
}
