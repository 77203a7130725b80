#include "screen/move.h"

#include <string.h>

const char *move_keep(struct screen *screen, const char *text, size_t size)
{
	uint32_t id;

	return size && intern_add(&screen->texts, text, size, &id) >= 0 ?
		       intern_data(&screen->texts, id) :
		       NULL;
}

static const char *keep_text(struct screen *screen, const char *text)
{
	return move_keep(screen, text, strlen(text));
}

void move_reset_cursor(struct place *place)
{
	place->cursor = place->scroll = place->cursor_key = 0;
}

void move_remember(struct screen *screen)
{
	if (screen->earlier_count == MOST_PLACES)
		memmove(screen->earlier, screen->earlier + 1,
			--screen->earlier_count * sizeof(*screen->earlier));
	screen->earlier[screen->earlier_count++] = screen->place;
}

static void go_to(struct screen *screen, enum tab tab)
{
	move_remember(screen);
	screen->place.tab = tab;
	move_reset_cursor(&screen->place);
}

/* The settings are no steps, so they stay as they are. */
void move_back(struct screen *screen)
{
	struct place *place = &screen->place, now = *place;

	if (!screen->earlier_count)
		return;
	*place = screen->earlier[--screen->earlier_count];
	place->hides_idle = now.hides_idle;
	place->all_frames = now.all_frames;
	place->ranking = now.ranking;
}

/* The one under the cursor, or NULL. */
static const char *function_here(struct screen *screen)
{
	const struct contents *contents = &screen->contents;
	size_t at = screen->place.cursor;

	if (at < contents->flame.boxes.count && contents->flame.boxes.items[at].is_function)
		return keep_text(screen, contents->flame.boxes.items[at].name);
	if (at < contents->rows.all.count && contents->rows.all.items[at].role == ROW_FUNCTION)
		return keep_text(screen, contents->rows.all.items[at].name);
	return NULL;
}

void move_to_tab(struct screen *screen, size_t tab)
{
	const char *function = function_here(screen);

	if (tab >= screen_tab_count(screen))
		return;
	go_to(screen, tab);
	screen->place.function = function ?: screen->place.function;
}

static void zoom_to_box(struct screen *screen)
{
	struct buffer path = { 0 };

	move_remember(screen);
	flame_append_path(&screen->contents.flame, screen->place.cursor, &path);
	screen->place.flame.zoom = move_keep(screen, path.data, path.size);
	buffer_free(&path);
}

void move_enter(struct screen *screen)
{
	struct place *place = &screen->place;
	const struct row *row;

	if (place->cursor >= contents_count(&screen->contents))
		return;
	if (place->tab == TAB_FLAME) {
		zoom_to_box(screen);
		return;
	}
	row = &screen->contents.rows.all.items[place->cursor];
	if (row->role == ROW_FUNCTION) {
		move_to_tab(screen, TAB_CALLS);
	} else if (row->role == ROW_OWNER) {
		go_to(screen, screen_mode(screen)->is_time ? TAB_WAITS : TAB_FUNCTIONS);
		place->owners[row->label] =
			(struct owner){ keep_text(screen, row->name),
					row->value ? keep_text(screen, row->value) ?: "" : NULL,
					row->number };
	} else {
		return;
	}
	place->search = NULL;
}

void move_focus(struct screen *screen)
{
	const char *function = function_here(screen);

	if (!function) {
		screen_tell(screen, "Move to a function first.");
		return;
	}
	move_to_tab(screen, TAB_FLAME);
	screen->place.flame.focus = function;
	screen->place.flame.zoom = screen->place.search = NULL;
}

/* A path means nothing in the other direction, so the function at its end becomes the focus. */
void move_invert(struct screen *screen)
{
	const struct flame *flame = &screen->contents.flame;
	struct flame_view *view = &screen->place.flame;
	const char *function = screen->place.tab == TAB_FLAME ? NULL : function_here(screen);
	size_t at = 0;

	for (const char *end = view->zoom; end && (end = strchr(end, '\n')); end++)
		at++;
	go_to(screen, TAB_FLAME);
	if (at < flame->boxes.count && flame->boxes.items[at].is_function)
		view->focus = keep_text(screen, flame->boxes.items[at].name);
	*view = (struct flame_view){ function ?: view->focus, NULL,
				     function || !view->is_inverted };
}

static bool drop_owner(struct place *place)
{
	static const enum label narrowest_first[] = { LABEL_THREAD,  LABEL_COMM, LABEL_PID,
						      LABEL_PROCESS, LABEL_UNIT, LABEL_CONTAINER,
						      LABEL_POD };

	for (size_t i = 0; i < ARRAY_SIZE(narrowest_first); i++) {
		if (place->owners[narrowest_first[i]].name) {
			place->owners[narrowest_first[i]].name = NULL;
			return true;
		}
	}
	return false;
}

void move_undo(struct screen *screen)
{
	struct place *place = &screen->place;
	struct flame_view *flame = &place->flame;

	if (place->search)
		place->search = NULL;
	else if (place->tab == TAB_FLAME && flame->zoom)
		flame->zoom = NULL;
	else if (place->tab == TAB_FLAME && (flame->focus || flame->is_inverted))
		*flame = (struct flame_view){ 0 };
	else if (place->tab == TAB_CALLS)
		go_to(screen, screen_mode(screen)->is_time ? TAB_WAITS : TAB_FUNCTIONS);
	else if (drop_owner(place))
		return;
	else if (place->time.range.until)
		place->time.range = (struct period){ 0, 0 };
	else
		place->time.zoom = (struct period){ 0, 0 };
}

static void put_cursor(struct screen *screen, size_t at)
{
	screen->place.cursor = at;
	screen->place.cursor_key = contents_key(&screen->contents, at);
}

void move_cursor(struct screen *screen, long down, int right)
{
	const struct contents *contents = &screen->contents;
	size_t count = contents_count(contents), at = screen->place.cursor, next;
	int step = COMPARE(down, 0);

	if (!count || (!down && !right))
		return;
	for (long left = labs(down) ?: 1; left; left--, at = next) {
		next = contents->flame.boxes.count ?
			       flame_neighbour(&contents->flame, at, right, step) :
			       at + step;
		while (next < contents->rows.all.count &&
		       contents->rows.all.items[next].role == ROW_HEADING)
			next += step;
		if (next >= count || next == at)
			break;
	}
	put_cursor(screen, at);
}

void move_to_match(struct screen *screen, bool is_forward)
{
	const struct contents *contents = &screen->contents;
	size_t count = contents_count(contents), at = screen->place.cursor;

	for (size_t tries = 0; tries < count; tries++) {
		at = (at + (is_forward ? 1 : count - 1)) % count;
		if (search_matches(&contents->search, contents->flame.boxes.count ?
							      contents->flame.boxes.items[at].name :
							      contents->rows.all.items[at].name)) {
			put_cursor(screen, at);
			return;
		}
	}
	screen_tell(screen, "Nothing in this view matches. / searches.");
}
