#include "format/stall_table.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "format/caption.h"
#include "format/json.h"
#include "format/wait_cells.h"
#include "profile/wait_kind.h"

#define NOTHING "-"

enum cell {
	CELL_CALL,
	CELL_ENTRY,
	CELL_WAKER,
	CELL_COUNT,
};

enum section {
	SECTION_STALLS,
	SECTION_IDLE_OR_HUNG,
	SECTION_SHORT, /* they took under a hundredth of the time, and so come after a hang */
};

struct row_key {
	uint32_t kind, call, group;
};

struct row {
	struct row_key key;
	struct wait_leader cells[CELL_COUNT];
	uint64_t values[SIDE_COUNT], waits;
	enum section section;
};

struct stall_table {
	const struct listing *listing;
	enum format_group by;
	struct wait_cells cells;
	struct intern keys; /* a key's id is its row's place, until the rows are sorted */
	ARRAY(struct row) rows;
	bool has_wakers;
};

/* "flush in backup", or "an interrupt". */
static uint32_t spell_waker(struct wait_cells *cells, struct wait_stack waker)
{
	size_t call = wait_site_of_call(waker, true).own;

	wait_cells_spell(cells, waker, call, false);
	if (call < waker.depth)
		buffer_append_string(&cells->text, " in ");
	spelling_append_inside(&cells->text, wait_stack_name(waker, waker.depth - 1),
			       PROFILE_WOKEN_PREFIX);
	return wait_cells_take(cells, NOTHING);
}

static int add_sample(struct stall_table *table, struct wait_judge *judge, enum side side,
		      const struct sample *sample)
{
	struct wait_stack stack = { .profile = judge->profile }, waker;
	struct wait_cells *cells = &table->cells;
	uint32_t texts[CELL_COUNT], id;
	struct wait_call call;
	struct row_key key;
	struct row *row;
	int added;

	stack.frames = profile_stack(stack.profile, sample->stack, &stack.depth);
	key.kind = wait_kind_of(judge, stack.frames, stack.depth,
				profile_labels(stack.profile, sample->labels)->of[LABEL_WAIT]);
	waker = wait_stack_take_waker(&stack);
	call = wait_site_of_call(stack, key.kind != WAIT_RUN_QUEUE && key.kind != WAIT_PAGE_FAULT);
	/* With no call, the outermost frame tells why, such as [truncated]. */
	if (wait_stack_first_user(stack) < stack.depth)
		wait_cells_spell(cells, stack, MIN(call.own, stack.depth - 1), false);
	texts[CELL_CALL] = wait_cells_take(cells, "[kernel]");
	if (call.entry < stack.depth && key.kind != WAIT_RUN_QUEUE)
		spelling_append_name(&cells->text, wait_stack_name(stack, call.entry),
				     ESCAPE_TERMINAL);
	texts[CELL_ENTRY] = wait_cells_take(cells, NOTHING);
	texts[CELL_WAKER] = waker.depth ? spell_waker(cells, waker) : 0;
	spelling_append_root(&cells->text, stack.profile, sample,
			     &(struct spelling){ .escaping = ESCAPE_TERMINAL, .by = table->by });
	key.group = wait_cells_take(cells, NOTHING);

	/* A thread is preempted anywhere. Spread over its calls, a starved program would not show.
	 */
	key.call = key.kind == WAIT_RUN_QUEUE ? 0 : texts[CELL_CALL];
	added = intern_add(&table->keys, &key, sizeof(key), &id);
	if (added < 0 || (added && array_push(&table->rows, (struct row){ .key = key })))
		return -ENOMEM;
	row = &table->rows.items[id];
	row->values[side] += sample->value;
	row->waits += sample->waits;
	/* The GIL and monitors are waited for in short turns, most of which a timer ends. */
	if (key.kind >= WAIT_MUTEX && key.kind <= WAIT_GIL && !wait_stack_is_release(waker))
		waker.depth = 0;
	for (enum cell cell = 0; cell < (waker.depth ? CELL_COUNT : CELL_WAKER); cell++)
		wait_cells_count(cells, &row->cells[cell], id * CELL_COUNT + cell, texts[cell],
				 sample->value);
	table->has_wakers |= waker.depth > 0;
	return cells->text.error;
}

static int add_profile(struct stall_table *table, enum side side)
{
	struct wait_judge judge = { .profile = table->listing->profiles[side] };
	size_t count;
	const struct sample *samples = profile_samples(judge.profile, &count);
	int err = 0;

	for (size_t i = 0; i < count && !err; i++)
		err = add_sample(table, &judge, side, &samples[i]);
	wait_judge_free(&judge);
	return err;
}

bool stall_table_may_be_idle(enum wait_kind kind, uint64_t time, uint64_t waits, uint64_t duration)
{
	uint64_t longest_mean = kind == WAIT_SOCKET ? duration / 10 * 9 : duration / 2;

	return duration && time >= duration / 100 && kind >= WAIT_SOCKET &&
	       (!waits || time / waits > longest_mean);
}

static enum section section_of(const struct stall_table *table, const struct row *row)
{
	uint64_t duration =
		profile_info(table->listing->profiles[SIDE_AFTER])->duration / MICROSECOND;

	if (!duration || table->listing->profiles[SIDE_BEFORE])
		return SECTION_STALLS;
	if (row->values[SIDE_AFTER] < duration / 100)
		return SECTION_SHORT;
	return stall_table_may_be_idle(row->key.kind, row->values[SIDE_AFTER], row->waits,
				       duration) ?
		       SECTION_IDLE_OR_HUNG :
		       SECTION_STALLS;
}

static uint64_t change_of(const struct row *row)
{
	return MAX(row->values[SIDE_AFTER], row->values[SIDE_BEFORE]) -
	       MIN(row->values[SIDE_AFTER], row->values[SIDE_BEFORE]);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct stall_table *table = context;
	const struct row *a = left, *b = right;
	int order = COMPARE(a->section, b->section);

	order = order ?: listing_compare(table->listing, a->values, b->values);
	order = order ?: COMPARE(change_of(b), change_of(a));
	order = order ?:
			wait_cells_compare(&table->cells, a->cells[CELL_CALL].text,
					   b->cells[CELL_CALL].text);
	order = order ?: COMPARE(a->key.kind, b->key.kind);
	return order ?: wait_cells_compare(&table->cells, a->key.group, b->key.group);
}

static void append_time(struct buffer *text, const char *sign, uint64_t microseconds)
{
	buffer_printf(text, "\t%s", sign);
	caption_append_duration(text, microseconds);
}

static void append_values(const struct listing *listing, struct buffer *text, const struct row *row)
{
	uint64_t value = row->values[SIDE_AFTER], before = row->values[SIDE_BEFORE];

	if (listing->options->absolute) {
		buffer_append_byte(text, '\t');
		listing_append_change(listing, text, row->values);
	} else if (listing->profiles[SIDE_BEFORE]) {
		append_time(text, value < before ? "-" : "+", change_of(row));
		append_time(text, "", before);
		append_time(text, "", value);
	} else if (row->waits) {
		append_time(text, "", value);
		buffer_printf(text, "\t%" PRIu64, row->waits);
		append_time(text, "", (value + row->waits / 2) / row->waits);
	} else {
		append_time(text, "", value);
		buffer_append_string(text, "\t" NOTHING "\t" NOTHING);
	}
}

/* NULL if the cell has nothing. */
static const char *text_of(const struct stall_table *table, const struct row *row, enum cell cell)
{
	const char *text = wait_cells_text(&table->cells, row->cells[cell].text);

	return row->cells[cell].count && (cell == CELL_CALL || strcmp(text, NOTHING) != 0) ? text :
											     NULL;
}

static void append_row(struct stall_table *table, const struct row *row)
{
	struct buffer *text = &table->cells.text;
	enum section before = row > table->rows.items ? row[-1].section : SECTION_STALLS;

	if (row->section == SECTION_IDLE_OR_HUNG && before != row->section)
		buffer_append_string(text,
				     "\nWaits that lasted most of this time, so idle or hung:\n");
	else if (before == SECTION_IDLE_OR_HUNG && before != row->section)
		buffer_append_string(text, "\nShort stalls:\n");
	buffer_append_string(text, wait_cells_text(&table->cells, row->cells[CELL_CALL].text));
	if (row->cells[CELL_CALL].count > 1)
		buffer_printf(text, " and %u more", row->cells[CELL_CALL].count - 1);
	buffer_printf(text, "\t%s", wait_kind_name(row->key.kind));
	append_values(table->listing, text, row);
	buffer_printf(text, "\t%s\t%s", text_of(table, row, CELL_ENTRY) ?: NOTHING,
		      wait_cells_text(&table->cells, row->key.group));
	if (table->has_wakers)
		buffer_printf(text, "\t%s", text_of(table, row, CELL_WAKER) ?: NOTHING);
	buffer_append_byte(text, '\n');
}

static void append_object(struct stall_table *table, const struct row *row)
{
	struct buffer *text = &table->cells.text;

	json_open(text, NULL, '{');
	json_string(text, "call", text_of(table, row, CELL_CALL));
	json_integer(text, "calls", row->cells[CELL_CALL].count);
	json_string(text, "kind", wait_kind_name(row->key.kind));
	json_string(text, "in", text_of(table, row, CELL_ENTRY));
	json_string(text, "group", wait_cells_text(&table->cells, row->key.group));
	json_string(text, "woken_by", text_of(table, row, CELL_WAKER));
	listing_append_members(table->listing, text, "time", row->values);
	if (!table->listing->profiles[SIDE_BEFORE]) {
		json_integer(text, "waits", row->waits);
		json_bool(text, "idle_or_hung", row->section == SECTION_IDLE_OR_HUNG);
	}
	json_close(text, '}');
}

static int write_rows(struct stall_table *table)
{
	const struct listing *listing = table->listing;
	struct buffer *text = &table->cells.text;
	size_t limit = listing_begin(listing, text, LISTING_STALLS, table->rows.count);

	array_for_each(row, &table->rows)
		row->section = section_of(table, row);
	if (table->rows.count)
		qsort_r(table->rows.items, table->rows.count, sizeof(struct row), compare_rows,
			table);
	if (!listing->options->json)
		buffer_printf(
			text, "CALL\tKIND\t%s\tIN\t%s%s\n",
			listing_headings(listing, "TIME\tWAITS\tMEAN", "TIME+/-\tBEFORE\tAFTER"),
			group_label(table->by)->heading, table->has_wakers ? "\tWOKEN BY" : "");
	for (size_t i = 0; i < limit; i++)
		(listing->options->json ? append_object : append_row)(table, &table->rows.items[i]);
	return listing_end(listing, text, table->rows.count - limit, "llrrrlll");
}

/* "save (disk) in db". */
static int visit_rows(struct stall_table *table)
{
	struct buffer *name = &table->cells.text;
	int err = 0;

	array_for_each(row, &table->rows) {
		buffer_resize(name, 0);
		buffer_printf(name, "%s (%s) in %s", text_of(table, row, CELL_CALL),
			      wait_kind_name(row->key.kind),
			      wait_cells_text(&table->cells, row->key.group));
		err = err ?: name->error;
		err = err   ?:
			      table->listing->visit(table->listing->context, name->data,
						    row->values);
	}
	return err;
}

int stall_table_list(const struct listing *listing)
{
	enum format_group by = listing->options->by;
	struct stall_table table = { .listing = listing,
				     .by = group_label(by) ? by : GROUP_LABEL + LABEL_PROCESS };
	int err = add_profile(&table, SIDE_AFTER);

	if (!err && listing->profiles[SIDE_BEFORE])
		err = add_profile(&table, SIDE_BEFORE);
	if (!err)
		err = listing->visit ? visit_rows(&table) : write_rows(&table);
	wait_cells_free(&table.cells);
	intern_free(&table.keys);
	array_free(&table.rows);
	return err;
}
