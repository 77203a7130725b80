#include "format/lock_rows.h"

#include <errno.h>
#include <string.h>

#define UNKNOWN "[unknown]"

struct row_key {
	struct lock_place place;
	uint32_t holder, is_held; /* whether that is a site, and not a reason why there is none */
};

/* The part that one sample has in a row. */
struct hold {
	uint32_t row, holder, balance, total; /* the last two are places in `balances` */
	bool is_held;
	uint64_t value;
};

struct counting {
	struct lock_rows *rows;
	const struct format_options *options;
	struct intern keys; /* a key's id is its row's place */
	struct intern families, places_of_rows;

	/*
	 * By lock and function: how much longer others have waited for it than it has waited
	 * itself. In a queue behind one slow holder, most are woken by the waiter before them. The
	 * complement of the lock's id has its total.
	 */
	struct intern balance_keys;
	ARRAY(__int128) balances;
	ARRAY(struct hold) holds;
};

static uint32_t spell_object(struct wait_cells *cells, struct wait_stack stack)
{
	const char *leaf = stack.depth ? wait_stack_name(stack, 0) : "";

	spelling_append_inside(&cells->text, leaf, PROFILE_LOCK_PREFIX);
	return wait_cells_take(cells, strcmp(leaf, PROFILE_LOST) ? UNKNOWN : leaf);
}

static uint32_t add_to_balance(struct counting *counting, uint32_t object, struct wait_stack stack,
			       size_t site, int64_t value)
{
	struct wait_cells *cells = &counting->rows->cells;
	uint32_t key[] = { object, 0 }, id = 0;
	int added;

	if (site < stack.depth)
		buffer_append_string(&cells->text, wait_stack_name(stack, site));
	key[1] = wait_cells_take(cells, UNKNOWN);
	added = cells->text.error ?: intern_add(&counting->balance_keys, key, sizeof(key), &id);
	if (added < 0 || (added && array_push(&counting->balances, 0)))
		cells->text.error = -ENOMEM;
	else
		counting->balances.items[id] += value;
	return id;
}

static enum lock_kind find_key(struct counting *counting, const struct profile *profile,
			       const struct sample *sample, struct row_key *key, struct hold *hold)
{
	struct spelling spelling = { .escaping = ESCAPE_TERMINAL, .by = counting->options->by };
	struct wait_stack stack = { .profile = profile }, waker;
	struct wait_cells *cells = &counting->rows->cells;
	struct lock_site site;
	size_t holder;

	stack.frames = profile_stack(profile, sample->stack, &stack.depth);
	waker = wait_stack_take_waker(&stack);
	site = wait_site_of_lock(
		stack,
		stack.depth ? lock_kind_of_frame(profile, wait_stack_frame(stack, 0)) : LOCK_FUTEX);
	key->place.object = spell_object(cells, stack);
	wait_cells_spell(cells, stack, site.frame, !counting->options->no_offsets);
	key->place.site = wait_cells_take(cells, UNKNOWN);
	if (group_label(spelling.by))
		spelling_append_root(&cells->text, profile, sample, &spelling);
	key->place.group = wait_cells_take(cells, UNKNOWN);
	hold->is_held = wait_stack_is_release(waker);
	key->is_held = hold->is_held;
	counting->rows->has_holders |= waker.depth > 0;
	if (hold->is_held) {
		/* A waker with no site, such as a thread that exits, is shown as its [woken by]. */
		holder = MIN(wait_site_of_lock(waker, site.kind).frame, waker.depth - 1);
		add_to_balance(counting, key->place.object, stack, site.frame,
			       -(int64_t)sample->value);
		hold->balance = add_to_balance(counting, key->place.object, waker, holder,
					       (int64_t)sample->value);
		hold->total = add_to_balance(counting, ~key->place.object, waker, waker.depth,
					     (int64_t)sample->value);
		wait_cells_spell(cells, waker, holder, !counting->options->no_offsets);
	}
	hold->holder = key->holder =
		wait_cells_take(cells, waker.depth ? "[timeout or signal]" : UNKNOWN);
	return site.kind;
}

int lock_rows_compare_places(const struct lock_rows *rows, const struct lock_place *a,
			     const struct lock_place *b)
{
	int order = wait_cells_compare(&rows->cells, a->object, b->object);

	order = order ?: wait_cells_compare(&rows->cells, a->site, b->site);
	return order ?: wait_cells_compare(&rows->cells, a->group, b->group);
}

/* Whatever the order in which they come, a row ends up with the same place and kind. */
static int merge_place(struct counting *counting, uint32_t id, const struct lock_row *fresh)
{
	struct lock_row *row = &counting->rows->all.items[id];
	const uint32_t key[] = { id, fresh->place.object, fresh->place.site };
	int added = intern_add(&counting->places_of_rows, key, sizeof(key), &id);

	if (added < 0)
		return added;
	row->place_count += added;
	if (added && lock_rows_compare_places(counting->rows, &fresh->place, &row->place) < 0)
		row->place = fresh->place;
	if (row->kind == LOCK_FUTEX || (fresh->kind != LOCK_FUTEX && fresh->kind < row->kind))
		row->kind = fresh->kind;
	return 0;
}

static int add_sample(struct counting *counting, const struct profile *profile, enum side side,
		      const struct sample *sample)
{
	struct lock_rows *rows = counting->rows;
	struct hold hold = { .value = sample->value };
	struct row_key key;
	struct lock_row fresh = { .kind = find_key(counting, profile, sample, &key, &hold) };
	int added;

	fresh.place = key.place;
	if (counting->options->by == GROUP_OBJECT)
		key = (struct row_key){ { key.place.object, 0, key.place.group }, 0, 0 };
	/* One call of pthread_cond_wait waits for two kinds of object, which stay apart. */
	if (counting->options->by == GROUP_SITE)
		key = (struct row_key){ { fresh.kind, key.place.site, key.place.group }, 0, 0 };
	if (rows->cells.text.error ||
	    intern_add(&counting->families, &key.place, sizeof(key.place), &fresh.family) < 0)
		return -ENOMEM;
	added = intern_add(&counting->keys, &key, sizeof(key), &hold.row);
	if (added < 0 || (added && array_push(&rows->all, fresh)))
		return -ENOMEM;
	rows->all.items[hold.row].values[side] += sample->value;
	rows->all.items[hold.row].waits += sample->waits;
	return merge_place(counting, hold.row, &fresh) ?: array_push(&counting->holds, hold);
}

/* A function that has held the lock once does not come before one that contends with itself. */
static enum lock_blame blame_of(const struct counting *counting, const struct hold *hold)
{
	const __int128 *balances = counting->balances.items;

	if (!hold->is_held)
		return BLAME_NONE;
	return balances[hold->balance] > balances[hold->total] / 100 ? BLAME_HELD : BLAME_PASSED_ON;
}

/* Gives each row the holder that has cost it most, among those that are most to blame. */
static int choose_holders(struct counting *counting)
{
	array_for_each(hold, &counting->holds) {
		struct lock_row *row = &counting->rows->all.items[hold->row];

		row->blame = MAX(row->blame, blame_of(counting, hold));
	}
	array_for_each(hold, &counting->holds) {
		struct lock_row *row = &counting->rows->all.items[hold->row];

		if (row->blame == blame_of(counting, hold))
			wait_cells_count(&counting->rows->cells, &row->holder, hold->row,
					 hold->holder, hold->value);
	}
	array_for_each(hold, &counting->holds) {
		struct lock_row *row = &counting->rows->all.items[hold->row];

		row->has_other_holders |= hold->is_held && hold->holder != row->holder.text;
	}
	return counting->rows->cells.text.error;
}

int lock_rows_count(struct lock_rows *rows, const struct profile *const profiles[SIDE_COUNT],
		    const struct format_options *options)
{
	struct counting counting = { .rows = rows, .options = options };
	int err = 0;

	for (enum side side = 0; side < SIDE_COUNT && profiles[side]; side++) {
		size_t count;
		const struct sample *samples = profile_samples(profiles[side], &count);

		for (size_t i = 0; i < count && !err; i++)
			err = add_sample(&counting, profiles[side], side, &samples[i]);
	}
	err = err ?: choose_holders(&counting);
	intern_free(&counting.keys);
	intern_free(&counting.families);
	intern_free(&counting.places_of_rows);
	intern_free(&counting.balance_keys);
	array_free(&counting.balances);
	array_free(&counting.holds);
	return err;
}

void lock_rows_free(struct lock_rows *rows)
{
	wait_cells_free(&rows->cells);
	array_free(&rows->all);
}
