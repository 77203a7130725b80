/* What each key does to the place. */
#include <curses.h>
#include <string.h>

#include "screen/move.h"

#define CONTROL(letter) ((letter) - 'A' + 1)
#define ESCAPE 27
#define DELETE 127
#define LONGEST_SEARCH 200

const char keys_help[] =
	"Tab, 1 to 6     Functions, processes, threads, calls, flame graph, waits\n"
	"Up Down, j k    Move. So do PgUp, PgDn, Home, End, g and G\n"
	"Enter           A function's calls; only this process or thread; zoom to a box\n"
	"Backspace       Go back\n"
	"Esc             Undo the search, zoom, focus, process or thread, and range\n"
	"[ ]             Choose a time. Outside the flame graph, so do Left and Right\n"
	"{ }             Extend the range. So do Shift-Left and Shift-Right\n"
	"p               Choose the peak, and then each other one in turn\n"
	"+ -             Zoom the strip, whose bars are means, with peaks above them\n"
	"*               Choose all the time in the strip\n"
	"/  n N          Search for text, or else a regular expression; next, previous\n"
	"f  i            Focus the flame graph on this function; invert it\n"
	"t  o            Sort by total; count library and kernel time as its caller's own\n"
	"b               Group by process, pid, comm, unit, container or pod\n"
	"a               All frames, or hide an interpreter's own\n"
	"w               Show or hide idle waits\n"
	"Space           Pause the screen. Sampling goes on\n"
	"r               Read the history again\n"
	"s               Save the range as a page, in the working folder\n"
	"m               Messages, and the command's output\n"
	"q               Quit\n";

/* The keys that people know from htop and less, as the one that stands for them here. */
static int usual_key(const struct screen *screen, int key)
{
	static const int aliases[][2] = {
		{ 'k', KEY_UP },
		{ 'j', KEY_DOWN },
		{ 'h', KEY_LEFT },
		{ 'l', KEY_RIGHT },
		{ 'g', KEY_HOME },
		{ 'G', KEY_END },
		{ CONTROL('B'), KEY_PPAGE },
		{ CONTROL('F'), KEY_NPAGE },
		{ KEY_SLEFT, '{' },
		{ KEY_SRIGHT, '}' },
		{ KEY_F(1), '?' },
		{ KEY_F(3), '/' },
		{ KEY_F(4), '/' },
		{ KEY_F(6), 't' },
		{ KEY_F(10), 'q' },
		{ 'Q', 'q' },
		{ 'Z', ' ' },
		{ '=', '+' },
	};

	if (key == DELETE || key == CONTROL('H'))
		return KEY_BACKSPACE;
	if (key == '\r' || key == '\n')
		return KEY_ENTER;
	for (size_t i = 0; i < ARRAY_SIZE(aliases) && !screen->is_typing; i++)
		key = key == aliases[i][0] ? aliases[i][1] : key;
	if ((key == KEY_LEFT || key == KEY_RIGHT) && screen->place.tab != TAB_FLAME &&
	    !screen->is_typing)
		return key == KEY_LEFT ? '[' : ']';
	return key;
}

static bool is_among(int key, const char *keys)
{
	return key > 0 && key < DELETE && strchr(keys, key);
}

bool keys_need_contents(const struct screen *screen, int key)
{
	key = usual_key(screen, key);
	return !screen->contents.sum ||
	       !(screen->is_typing || key == KEY_BACKSPACE || is_among(key, "[]{}+-q\033"));
}

/* How many rows down a key moves. */
static long distance_of(const struct screen *screen, int key)
{
	long page = MAX(screen->page_rows - 1, 1);
	const long distances[][2] = { { KEY_UP, -1 },		{ KEY_DOWN, 1 },
				      { KEY_PPAGE, -page },	{ KEY_NPAGE, page },
				      { KEY_HOME, -INT32_MAX }, { KEY_END, INT32_MAX } };

	for (size_t i = 0; i < ARRAY_SIZE(distances); i++)
		if (key == distances[i][0])
			return distances[i][1];
	return 0;
}

static void type(struct screen *screen, int key)
{
	const char *old = screen->place.search ?: "";
	char text[LONGEST_SEARCH + 1];
	size_t size = strlen(old);

	memcpy(text, old, size + 1);
	if (key == KEY_BACKSPACE)
		while (size && (text[--size] & 0xc0) == 0x80)
			continue;
	else if (key == ESCAPE || key == CONTROL('U'))
		size = 0;
	else if (key >= ' ' && key <= UINT8_MAX && size < LONGEST_SEARCH)
		text[size++] = (char)key;
	screen->is_typing = key != ESCAPE && key != KEY_ENTER && !distance_of(screen, key);
	screen->place.search = move_keep(screen, text, size);
	if (screen->is_typing && screen->place.tab != TAB_FLAME)
		move_reset_cursor(&screen->place);
}

static void page(struct screen *screen, int key)
{
	long down = distance_of(screen, key == ' ' ? KEY_NPAGE : key);

	screen->pager_scroll = MAX((long)screen->pager_scroll + down, 0);
	if (!down)
		screen->pager = PAGER_NONE;
}

/* Returns whether the key is one of the strip's. */
static bool take_time_key(struct screen *screen, int key)
{
	const struct strip *strip = &screen->strip;
	struct strip_choice *time = &screen->place.time;

	if (!is_among(key, "[]{}p*+-"))
		return false;
	if (!screen_has_times(screen)) {
		screen_tell(screen, "A file is one sum, with no times to choose from.");
	} else if (key == '+' || key == '-') {
		strip_zoom(strip, time, key == '+');
	} else if (key == 'p' || key == '*') {
		move_remember(screen);
		move_reset_cursor(&screen->place);
		if (key == 'p') {
			strip_choose_peak(strip, time);
		} else {
			time->range = strip_load_of(strip, strip_window(strip, time)).period;
			time->anchor = time->range.since;
		}
	} else {
		strip_move(strip, time, is_among(key, "[{") ? -1 : 1, is_among(key, "{}"));
	}
	return true;
}

/* Returns whether the key is one of the settings'. */
static bool take_setting_key(struct screen *screen, int key)
{
	static const enum label next_by[LABEL_PUBLIC_COUNT] = {
		[LABEL_PROCESS] = LABEL_PID,	[LABEL_PID] = LABEL_COMM,
		[LABEL_COMM] = LABEL_UNIT,	[LABEL_UNIT] = LABEL_CONTAINER,
		[LABEL_CONTAINER] = LABEL_POD,	[LABEL_POD] = LABEL_PROCESS,
		[LABEL_THREAD] = LABEL_PROCESS,
	};
	struct place *place = &screen->place;

	if (key == 'a') {
		place->all_frames = !place->all_frames;
		place->flame.zoom = NULL;
		screen_tell(screen, place->all_frames ? "All frames are shown." :
							"An interpreter's own frames are hidden.");
	} else if (key == 't' || key == 'o') {
		enum ranking wanted = key == 't' ? RANK_TOTAL : RANK_OWN;

		place->ranking = place->ranking == wanted ? RANK_SELF : wanted;
		place->tab = TAB_FUNCTIONS;
		move_reset_cursor(place);
	} else if (key == 'b') {
		place->by = next_by[place->by];
		place->tab = place->tab == TAB_FLAME ? TAB_FLAME : TAB_OWNERS;
		place->flame.zoom = NULL;
		move_reset_cursor(place);
	} else if (key == 'w' && screen_mode(screen)->is_time) {
		place->hides_idle = !place->hides_idle;
	} else if (key == ' ' && (screen->paused_at || screen_is_live(screen))) {
		screen->paused_at = screen->paused_at			  ? 0 :
				    strip_latest(&screen->strip, 1).until ?:
									    1;
	} else if (key == 'r') {
		screen->rereads = true;
	} else {
		return false;
	}
	return true;
}

void keys_take(struct screen *screen, int key)
{
	size_t tabs = screen_tab_count(screen);

	if (key == CONTROL('L'))
		clearok(curscr, TRUE);
	if (key == KEY_RESIZE || key == CONTROL('L'))
		return;
	key = usual_key(screen, key);
	screen->notice[0] = '\0';
	if (screen->pager) {
		page(screen, key);
	} else if (screen->is_typing) {
		type(screen, key);
	} else if (take_time_key(screen, key) || take_setting_key(screen, key)) {
		return;
	} else if (key == '\t' || key == KEY_BTAB) {
		move_to_tab(screen, (screen->place.tab + (key == '\t' ? 1 : tabs - 1)) % tabs);
	} else if (is_among(key, "123456")) {
		move_to_tab(screen, key - '1');
	} else if (key == KEY_ENTER) {
		move_enter(screen);
	} else if (key == KEY_BACKSPACE) {
		move_back(screen);
	} else if (key == ESCAPE) {
		move_undo(screen);
	} else if (key == 'f') {
		move_focus(screen);
	} else if (key == 'i') {
		move_invert(screen);
	} else if (key == '/') {
		screen->is_typing = true;
		screen->place.search = NULL;
	} else if (key == 'n' || key == 'N') {
		move_to_match(screen, key == 'n');
	} else if (key == '?' || key == 'm') {
		screen->pager = key == '?' ? PAGER_HELP : PAGER_MESSAGES;
		screen->pager_scroll = key == '?' ? 0 : INT32_MAX;
	} else if (key == 's') {
		save_page(screen);
	} else {
		screen->quits = key == 'q';
		move_cursor(screen, distance_of(screen, key),
			    (key == KEY_RIGHT) - (key == KEY_LEFT));
	}
}
