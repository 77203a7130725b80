#include "format/lock_table.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "format/caption.h"
#include "format/columns.h"
#include "format/stack_set.h"
#include "format/wait_cells.h"

#define UNKNOWN "[unknown]"

/* Ids of spelled texts. */
struct place {
	uint32_t object, site, group;
};

struct row_key {
	struct place place;
	uint32_t holder, is_held; /* whether that is a site, and not a reason why there is none */
};

enum blame {
	BLAME_NONE, /* nobody is known to have released the lock */
	BLAME_PASSED_ON, /* it has only had its turn */
	BLAME_HELD,
};

/* The part that one sample has in a row. */
struct hold {
	uint32_t row, holder, balance, total; /* the last two are places in `balances` */
	bool is_held;
	uint64_t value;
};

struct row {
	struct place place; /* the first of those that were merged */
	size_t place_count;
	struct wait_leader holder;
	enum blame blame;
	bool has_other_holders;
	uint32_t family; /* rows that differ only in their holder stay together */
	enum lock_kind kind;
	uint64_t values[SIDE_COUNT], waits;
};

struct lock_table {
	const struct profile *profiles[SIDE_COUNT]; /* SIDE_BEFORE is NULL but in a diff */
	const struct format_options *options;
	const char *group_heading;
	bool has_holders;
	struct wait_cells cells;
	struct intern places, families;
	ARRAY(uint64_t) family_changes;

	/*
	 * By lock and function: how much longer others have waited for it than it has waited
	 * itself. In a queue behind one slow holder, most are woken by the waiter before them. The
	 * complement of the lock's id has its total.
	 */
	struct intern balance_keys;
	ARRAY(int64_t) balances;
	ARRAY(struct hold) holds;
	struct intern keys; /* a key's id is its row's place, until the rows are sorted */
	ARRAY(struct row) rows;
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

static uint32_t spell_object(struct wait_cells *cells, struct wait_stack stack)
{
	const char *leaf = stack.depth ? wait_stack_name(stack, 0) : "";

	spelling_append_inside(&cells->text, leaf, PROFILE_LOCK_PREFIX);
	return wait_cells_take(cells, strcmp(leaf, PROFILE_LOST) ? UNKNOWN : leaf);
}

static uint32_t add_to_balance(struct lock_table *table, uint32_t object, struct wait_stack stack,
			       size_t site, int64_t value)
{
	struct wait_cells *cells = &table->cells;
	uint32_t key[] = { object, 0 }, id = 0;
	int added;

	if (site < stack.depth)
		buffer_append_string(&cells->text, wait_stack_name(stack, site));
	key[1] = wait_cells_take(cells, UNKNOWN);
	added = cells->text.error ?: intern_add(&table->balance_keys, key, sizeof(key), &id);
	if (added < 0 || (added && array_push(&table->balances, 0)))
		cells->text.error = -ENOMEM;
	else
		table->balances.items[id] += value;
	return id;
}

static enum lock_kind find_key(struct lock_table *table, const struct profile *profile,
			       const struct sample *sample, struct row_key *key, struct hold *hold)
{
	struct spelling spelling = { .escaping = ESCAPE_TERMINAL, .by = table->options->by };
	struct wait_stack stack = { .profile = profile }, waker;
	struct wait_cells *cells = &table->cells;
	struct lock_site site;
	size_t holder;

	stack.frames = profile_stack(profile, sample->stack, &stack.depth);
	waker = wait_stack_take_waker(&stack);
	site = wait_site_of_lock(
		stack,
		stack.depth ? lock_kind_of_frame(profile, wait_stack_frame(stack, 0)) : LOCK_FUTEX);
	key->place.object = spell_object(cells, stack);
	wait_cells_spell(cells, stack, site.frame, !table->options->no_offsets);
	key->place.site = wait_cells_take(cells, UNKNOWN);
	if (table->group_heading)
		spelling_append_root(&cells->text, profile, sample, &spelling);
	key->place.group = wait_cells_take(cells, UNKNOWN);
	hold->is_held = wait_stack_is_release(waker);
	key->is_held = hold->is_held;
	table->has_holders |= waker.depth > 0;
	if (hold->is_held) {
		/* A waker with no site, such as a thread that exits, is shown as its [woken by]. */
		holder = MIN(wait_site_of_lock(waker, site.kind).frame, waker.depth - 1);
		add_to_balance(table, key->place.object, stack, site.frame,
			       -(int64_t)(sample->value / 2));
		hold->balance = add_to_balance(table, key->place.object, waker, holder,
					       (int64_t)(sample->value / 2));
		hold->total = add_to_balance(table, ~key->place.object, waker, waker.depth,
					     (int64_t)(sample->value / 2));
		wait_cells_spell(cells, waker, holder, !table->options->no_offsets);
	}
	hold->holder = key->holder =
		wait_cells_take(cells, waker.depth ? "[timeout or signal]" : UNKNOWN);
	return site.kind;
}

static int add_sample(struct lock_table *table, enum side side, const struct sample *sample)
{
	struct hold hold = { .value = sample->value };
	struct row_key key;
	struct row fresh = { .kind = find_key(table, table->profiles[side], sample, &key, &hold) },
		   *row;
	uint32_t id;
	int is_new = intern_add(&table->places, &key.place, sizeof(key.place), &id), added;

	fresh.place = key.place;
	if (table->options->by == GROUP_OBJECT)
		key = (struct row_key){ { key.place.object, 0, key.place.group }, 0, 0 };
	/* One call of pthread_cond_wait waits for two kinds of object, which stay apart. */
	if (table->options->by == GROUP_SITE)
		key = (struct row_key){ { fresh.kind, key.place.site, key.place.group }, 0, 0 };
	added = intern_add(&table->families, &key.place, sizeof(key.place), &fresh.family);
	if (added < 0 || (added && array_push(&table->family_changes, 0)))
		return -ENOMEM;
	added = intern_add(&table->keys, &key, sizeof(key), &id);
	if (is_new < 0 || added < 0 || (added && array_push(&table->rows, fresh)))
		return -ENOMEM;
	row = &table->rows.items[id];
	row->place_count += is_new;
	row->values[side] += sample->value;
	row->waits += sample->waits;
	if (row->kind == LOCK_FUTEX)
		row->kind = fresh.kind;
	hold.row = id;
	return table->cells.text.error ?: array_push(&table->holds, hold);
}

/* A function that has held the lock once does not come before one that contends with itself. */
static enum blame blame_of(const struct lock_table *table, const struct hold *hold)
{
	const int64_t *balances = table->balances.items;

	if (!hold->is_held)
		return BLAME_NONE;
	return balances[hold->balance] > balances[hold->total] / 100 ? BLAME_HELD : BLAME_PASSED_ON;
}

/* Gives each row the holder that has cost it most, among those that are most to blame. */
static int choose_holders(struct lock_table *table)
{
	array_for_each(hold, &table->holds) {
		struct row *row = &table->rows.items[hold->row];

		row->blame = MAX(row->blame, blame_of(table, hold));
	}
	array_for_each(hold, &table->holds) {
		struct row *row = &table->rows.items[hold->row];

		if (row->blame == blame_of(table, hold))
			wait_cells_count(&table->cells, &row->holder, hold->row, hold->holder,
					 hold->value);
	}
	array_for_each(hold, &table->holds) {
		struct row *row = &table->rows.items[hold->row];

		row->has_other_holders |= hold->is_held && hold->holder != row->holder.text;
	}
	return table->cells.text.error;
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
	return wait_cells_text(&table->cells, id);
}

static uint64_t change_of(const struct row *row)
{
	return MAX(row->values[SIDE_AFTER], row->values[SIDE_BEFORE]) -
	       MIN(row->values[SIDE_AFTER], row->values[SIDE_BEFORE]);
}

/* Without a diff, the change is the whole value. */
static int compare_rows(const void *left, const void *right, void *context)
{
	const struct lock_table *table = context;
	const uint64_t *changes = table->family_changes.items;
	const struct row *a = left, *b = right;
	int order = COMPARE(section_of(a->kind), section_of(b->kind));

	order = order ?: COMPARE(changes[b->family], changes[a->family]);
	order = order ?: strcmp(text_of(table, a->place.object), text_of(table, b->place.object));
	order = order ?: strcmp(text_of(table, a->place.site), text_of(table, b->place.site));
	order = order ?: COMPARE(a->place.group, b->place.group);
	order = order ?: COMPARE(b->blame, a->blame);
	return order ?: COMPARE(change_of(b), change_of(a));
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
	struct buffer *cells = &table->cells.text;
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
	struct buffer *cells = &table->cells.text;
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
	if (table->has_holders)
		buffer_printf(cells, "%s%s\t", text_of(table, row->holder.text),
			      row->has_other_holders ? " and others" : "");
	if (table->profiles[SIDE_BEFORE])
		append_change(table, row);
	else
		append_totals(cells, row);
	if (table->group_heading)
		buffer_printf(cells, "\t%s", text_of(table, row->place.group));
	buffer_append_byte(cells, '\n');
}

static void append_rows(struct lock_table *table, FILE *out)
{
	size_t limit = columns_row_limit(out, table->rows.count, table->options->limit);
	struct buffer *cells = &table->cells.text;
	int section = 0;

	caption_append(cells, table->profiles[SIDE_BEFORE], table->profiles[SIDE_AFTER], false);
	buffer_printf(cells, "\n\nOBJECT\tKIND\tSITE\t%s%s", table->has_holders ? "HOLDER\t" : "",
		      table->profiles[SIDE_BEFORE] ?
			      "TOTAL+/-\tBEFORE\tAFTER\tSHARE+/-\tBEFORE\tAFTER" :
			      "TOTAL\tWAITS\tMEAN");
	if (table->group_heading)
		buffer_printf(cells, "\t%s", table->group_heading);
	buffer_append_byte(cells, '\n');
	array_for_each(row, &table->rows)
		table->family_changes.items[row->family] += change_of(row);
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
	columns_append_omitted(cells, table->rows.count - limit, table->options->limit);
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
	err = err ?: choose_holders(&table);
	if (!err) {
		append_rows(&table, out);
		err = columns_print(&printer, &table.cells.text,
				    &(before ? "llllrrrrrr" : "llllrrrl")[!table.has_holders]);
	}
	wait_cells_free(&table.cells);
	intern_free(&table.places);
	intern_free(&table.families);
	array_free(&table.family_changes);
	intern_free(&table.balance_keys);
	array_free(&table.balances);
	array_free(&table.holds);
	intern_free(&table.keys);
	array_free(&table.rows);
	return printer_finish(&printer, err);
}
