/* Works out what the place shows. Each step is repeated only if what it goes by has changed. */
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "format/read_error.h"
#include "profile/merge.h"
#include "profile/program_frames.h"
#include "screen/state.h"
#include "screen/terminal.h"

static bool has_new_filter(const struct screen *screen)
{
	const struct place *old = &screen->contents.place, *new = &screen->place;
	bool differs = screen->rereads || old->hides_idle != new->hides_idle;

	for (enum label label = 0; label < LABEL_PUBLIC_COUNT; label++)
		differs |= old->owners[label].name != new->owners[label].name;
	return differs;
}

/* An owner is one of those that the options have kept, so it can take their place. */
static void make_filter(struct screen *screen)
{
	struct contents *contents = &screen->contents;

	contents->filter = *screen->config->filter;
	contents->filter.merges = 0;
	contents->filter.stalls = screen->place.hides_idle;
	if (contents->sum && !screen->config->live)
		contents->filter.census = NULL;
	for (enum label label = 0; label < LABEL_PUBLIC_COUNT; label++) {
		const struct owner *owner = &contents->place.owners[label];

		if (owner->name)
			contents->filter.by[label] =
				(struct label_filter){ owner->value, &owner->number, !owner->value,
						       .is_exact = true };
	}
}

static struct period range_of(const struct screen *screen)
{
	const struct strip_choice *time = &screen->place.time;

	if (time->range.until)
		return time->range;
	if (!screen_has_times(screen))
		return (struct period){ 0, NEVER };
	if (screen->strip.is_growing && !time->zoom.until)
		return strip_latest(&screen->strip, SOURCE_RECENT);
	return strip_load_of(&screen->strip, strip_window(&screen->strip, time)).period;
}

static bool has_new_range(const struct screen *screen)
{
	struct period range = range_of(screen);

	return range.since != screen->contents.range.since ||
	       range.until != screen->contents.range.until;
}

bool contents_need_reading(const struct screen *screen)
{
	return has_new_filter(screen) || has_new_range(screen);
}

static void free_rows(struct contents *contents)
{
	rows_free(&contents->rows);
	array_free(&contents->flame.boxes);
	search_free(&contents->search);
}

static void free_stacks(struct contents *contents)
{
	free_rows(contents);
	stack_set_free(&contents->stacks);
	contents->stacks = (struct stack_set){ 0 };
	profile_free(contents->program);
	contents->program = NULL;
}

void contents_free(struct contents *contents)
{
	free_stacks(contents);
	profile_free(contents->sum);
	contents->sum = NULL;
}

static int make_sum(struct screen *screen)
{
	struct contents *contents = &screen->contents;
	int err;

	contents_free(contents);
	contents->range = range_of(screen);
	err = source_sum(screen->config->source, &contents->filter, contents->range, NULL,
			 &contents->sum);
	if (err)
		return err;
	contents->lost = source_count_marked(contents->sum, PROFILE_LOST);
	contents->truncated = source_count_marked(contents->sum, PROFILE_TRUNCATED);
	return 0;
}

static bool lists_owners(enum tab tab)
{
	return tab == TAB_OWNERS || tab == TAB_THREADS;
}

static int count_matches(struct contents *contents)
{
	const struct stack_set *stacks = &contents->stacks;
	uint32_t count = intern_count(&stacks->names.texts);
	bool *matches = calloc((size_t)count + 1, sizeof(*matches));

	if (!matches)
		return -ENOMEM;
	for (uint32_t name = 0; name < count; name++)
		matches[name] = search_matches(&contents->search, stack_set_name(stacks, name));
	array_for_each(entry, &stacks->entries) {
		/* Only the flame graph shows the roots. */
		size_t at = contents->place.tab != TAB_FLAME;

		while (at < entry->depth && !matches[entry->names[at]])
			at++;
		contents->matched += at < entry->depth ? entry->values[SIDE_AFTER] : 0;
	}
	free(matches);
	return 0;
}

/* In a list it leaves the rows that match. Among calls and boxes it only marks them. */
static int apply_search(struct contents *contents)
{
	struct search *search = &contents->search;
	enum tab tab = contents->place.tab;
	bool is_of_rows = lists_owners(tab) || tab == TAB_WAITS;
	size_t kept = 0;

	search->text = contents->place.search;
	contents->matched = 0;
	if (!search_is_set(search))
		return 0;
	for (uint32_t name = 0; !is_of_rows && name < intern_count(&contents->stacks.names.texts);
	     name++)
		search_offer(search, stack_set_name(&contents->stacks, name));
	array_for_each(row, &contents->rows.all) {
		if (is_of_rows && row->role != ROW_HEADING) {
			search_offer(search, row->name);
			search_offer(search, row->note);
		}
	}
	search_settle(search);
	array_for_each(row, &contents->rows.all) {
		bool matches = row->role != ROW_HEADING &&
			       (search_matches(search, row->name) ||
				(is_of_rows && search_matches(search, row->note)));

		if (matches || tab == TAB_CALLS)
			contents->rows.all.items[kept++] = *row;
		contents->matched += matches && is_of_rows ? row->total : 0;
	}
	contents->rows.all.count = kept;
	return is_of_rows ? 0 : count_matches(contents);
}

static int make_rows(struct contents *contents)
{
	const struct place *place = &contents->place;
	const struct profile *profile;
	int err = 0;

	free_rows(contents);
	if (!place->all_frames && !contents->program && program_frames_exist(contents->sum) &&
	    !(contents->program = profile_copy_program(contents->sum)))
		return -ENOMEM;
	profile = contents->program ?: contents->sum;
	if (!contents->stacks.spelling.by && (place->tab == TAB_CALLS || place->tab == TAB_FLAME ||
					      (place->tab == TAB_FUNCTIONS && place->search))) {
		contents->stacks.spelling =
			(struct spelling){ ESCAPE_TERMINAL, false, GROUP_LABEL + place->by };
		err = stack_set_fill(&contents->stacks, NULL, profile);
	}
	if (err)
		return err;
	if (lists_owners(place->tab))
		err = rows_of_owners(&contents->rows, contents->sum,
				     place->tab == TAB_THREADS ? LABEL_THREAD : place->by);
	else if (place->tab == TAB_FUNCTIONS)
		err = rows_of_functions(&contents->rows, profile, place->ranking);
	else if (place->tab == TAB_WAITS)
		err = rows_of_waits(&contents->rows, contents->sum);
	else if (place->tab == TAB_FLAME)
		err = flame_lay_out(&contents->flame, &contents->stacks, &place->flame,
				    contents->columns);
	else if (place->function)
		err = rows_of_calls(&contents->rows, &contents->stacks, place->function);
	return err ?: apply_search(contents);
}

size_t contents_count(const struct contents *contents)
{
	return contents->flame.boxes.count + contents->rows.all.count;
}

uint64_t contents_key(const struct contents *contents, size_t at)
{
	const struct row *row;

	if (contents->flame.boxes.count)
		return contents->flame.boxes.items[at].key;
	row = &contents->rows.all.items[at];
	return hash_mix(hash_bytes(row->name, strlen(row->name)) + row->section,
			hash_bytes(row->note, strlen(row->note)));
}

/* One that has not been moved stays at the first row, or among calls at the function itself. */
static void find_cursor(const struct contents *contents, struct place *place)
{
	const struct row *rows = contents->rows.all.items;
	size_t count = contents_count(contents), at = 0;

	while (place->cursor_key && at < count && contents_key(contents, at) != place->cursor_key)
		at++;
	if (!place->cursor_key && place->tab == TAB_CALLS)
		while (at < count && !rows[at].section)
			at++;
	if (at == count)
		at = place->tab == TAB_FLAME ? 0 : MIN(place->cursor, MAX(count, 1) - 1);
	while (at + 1 < contents->rows.all.count && rows[at].role == ROW_HEADING)
		at++;
	place->cursor = at;
}

static bool has_new_rows(const struct place *old, const struct place *new)
{
	return old->tab != new->tab || old->function != new->function ||
	       old->search != new->search || old->ranking != new->ranking ||
	       old->flame.focus != new->flame.focus || old->flame.zoom != new->flame.zoom ||
	       old->flame.is_inverted != new->flame.is_inverted;
}

int contents_update(struct screen *screen)
{
	struct contents *contents = &screen->contents;
	const struct place old = contents->place, *new = &screen->place;
	bool is_new_filter = has_new_filter(screen), is_stale = is_new_filter;
	int err = 0;

	contents->place = *new;
	make_filter(screen);
	screen->strip.columns = MAX(terminal.columns - SCALE_WIDTH, 1);
	if (is_new_filter || screen->has_news)
		err = source_read_load(screen->config->source, &contents->filter, is_new_filter,
				       screen->paused_at ?: NEVER, &screen->strip);
	screen->has_news = screen->rereads = false;
	is_stale |= has_new_range(screen);
	if (!err && is_stale)
		err = make_sum(screen);
	if (err)
		return err;
	if (old.all_frames != new->all_frames || old.by != new->by) {
		free_stacks(contents);
		is_stale = true;
	}
	if (is_stale || has_new_rows(&old, new) || contents->columns != terminal.columns) {
		contents->columns = terminal.columns;
		err = make_rows(contents);
	}
	if (err)
		return read_error_log(err, NULL);
	find_cursor(contents, &screen->place);
	return 0;
}
