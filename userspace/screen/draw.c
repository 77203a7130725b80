/* The lines around the body: what is shown, the strip, the tabs, messages and keys. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/options/time_parse.h"
#include "format/caption.h"
#include "screen/messages.h"
#include "screen/state.h"
#include "screen/terminal.h"

#define DATE_SIZE strlen("2026-12-25 ")
#define YEAR_SIZE strlen("2026-")
#define FEWEST_ROWS 12
#define FEWEST_COLUMNS 40

struct canvas {
	struct screen *screen;
	int row; /* the next that is free */
	struct buffer text;
};

/* Draws the text on as many rows as it needs, up to `most`, and empties it. */
static void flush(struct canvas *canvas, enum style style, int most)
{
	const char *rest = canvas->text.data ?: "";

	for (; *rest && most > 1; most--)
		rest = terminal_put_wrapped(canvas->row++, style, rest);
	if (*rest)
		terminal_put(canvas->row++, 0, terminal.columns, style, rest);
	buffer_resize(&canvas->text, 0);
}

static struct buffer *next_item(struct canvas *canvas)
{
	buffer_append_string(&canvas->text, canvas->text.size ? ", " : "");
	return &canvas->text;
}

static void draw_title(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;
	const struct strip_choice *time = &screen->place.time;
	const struct profile *sum = screen->contents.sum;

	if (screen->config->live)
		buffer_append_string(&canvas->text, screen->paused_at	   ? "PAUSED " :
						    screen_is_live(screen) ? "LIVE " :
									     "ENDED ");
	buffer_append_string(&canvas->text, screen->config->title);
	if (profile_info(sum)->host)
		buffer_printf(&canvas->text, " on %s",
			      profile_string(sum, profile_info(sum)->host));
	if (screen->config->source->forgotten_until)
		buffer_printf(&canvas->text, ", forgotten before %s",
			      time_parse_spell(screen->config->source->forgotten_until).text +
				      DATE_SIZE);
	flush(canvas, STYLE_BOLD, 2);
	if (profile_info(sum)->start)
		buffer_append_string(&canvas->text, time->range.until ? "Chosen: " :
						    screen->strip.is_growing && !time->zoom.until ?
									"Latest: " :
									"");
	caption_append_time(&canvas->text, profile_info(sum));
}

static void draw_totals(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;
	const struct profile *sum = screen->contents.sum;
	const struct mode_spec *mode = screen_mode(screen);
	struct strip_load load = strip_load_of(&screen->strip, screen->contents.range);

	draw_append_value(screen, next_item(canvas), profile_total(sum));
	if (!mode->is_time)
		buffer_printf(&canvas->text, " %s",
			      unit_words(&profile_info(sum)->unit, mode->unit).text);
	if (load.mean > 0)
		buffer_printf(next_item(canvas), "%.2f %s", load.mean, mode->load_unit);
	flush(canvas, STYLE_PLAIN, 2);
}

static void append_filters(struct canvas *canvas)
{
	const struct place *place = &canvas->screen->place;
	const struct filter *filter = &canvas->screen->contents.filter;

	for (enum label label = 0; label < LABEL_PUBLIC_COUNT; label++) {
		const struct label_filter *by = &filter->by[label];

		if (place->owners[label].name || by->text)
			buffer_printf(next_item(canvas), "only %s %s", label_specs[label].name,
				      place->owners[label].name ?: by->text);
		else if (by->count)
			buffer_printf(next_item(canvas), "only %s", label_specs[label].name);
		for (size_t i = 0; !place->owners[label].name && i < by->count; i++)
			buffer_printf(&canvas->text, "%c%u", i ? ',' : ' ', by->numbers[i]);
	}
	for (enum filter_pattern which = 0; which < FILTER_PATTERNS; which++)
		if (filter->pattern_texts[which])
			buffer_printf(next_item(canvas), "--%s %s", filter_pattern_option(which),
				      filter->pattern_texts[which]);
	if (filter->stalls)
		buffer_append_string(next_item(canvas), "idle waits hidden (w)");
	if (canvas->screen->contents.program)
		buffer_append_string(next_item(canvas), "interpreter's frames hidden (a)");
}

/* All that makes the numbers less than the whole truth. */
static void draw_caveats(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;
	const struct contents *contents = &screen->contents;
	const struct place *place = &screen->place;
	bool shows_ids = place->tab == TAB_THREADS ||
			 ((place->tab == TAB_OWNERS || place->tab == TAB_FLAME) &&
			  label_specs[place->by].is_number);

	if (contents->lost)
		buffer_printf(next_item(canvas), "%.1f%% lost",
			      draw_percent(screen, contents->lost));
	if (screen->config->source->lost > contents->lost) {
		draw_append_value(screen, next_item(canvas), screen->config->source->lost);
		buffer_append_string(&canvas->text, " lost in the whole run");
	}
	if (contents->truncated)
		buffer_printf(next_item(canvas), "%.1f%% truncated",
			      draw_percent(screen, contents->truncated));
	if (screen->config->source->mixes_rates)
		buffer_append_string(next_item(canvas),
				     "the sampling rate changes, which skews shares");
	append_filters(canvas);
	if (shows_ids && source_merges(screen->config->source, contents->range))
		buffer_append_string(next_item(canvas), "for pids and tids choose an hour or less");
	flush(canvas, STYLE_WARNING, 3);
}

/* `mean` and `peak` are how many eighths of the cell they fill. */
static const char *cell_of(long mean, long peak, bool is_lowest)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const letters[] = { " ", "_", "_", "=", "=", "=", "#", "#", "#" };

	if (mean < 4 && peak >= MAX(mean, 0) + 3)
		return terminal.has_utf8 ? "░" : ":";
	return (terminal.has_utf8 ? blocks : letters)[MIN(MAX(mean, is_lowest), 8)];
}

static void draw_axis(struct canvas *canvas, struct period window, int first, int last)
{
	bool has_dates = window.until - window.since >= DAY;
	struct time_text ends[] = { time_parse_spell(window.since),
				    time_parse_spell(window.until) };

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		const char *text = ends[i].text + (has_dates ? YEAR_SIZE : DATE_SIZE);
		int width = (int)strlen(text), column = i ? terminal.columns - width : SCALE_WIDTH;

		/* Anywhere else it would pass for a time of the range. */
		if (first > column + width || last < column - 1)
			terminal_put(canvas->row, column, width, STYLE_PLAIN, text);
	}
	terminal_fill(canvas->row++, first, last + 1 - first, STYLE_CHOSEN_BAR, "^");
}

static void draw_strip(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;
	const struct strip *strip = &screen->strip;
	struct period window = strip_window(strip, &screen->place.time);
	struct period range = screen->contents.range;
	bool has_marks = screen->place.time.range.until ||
			 (strip->is_growing && !screen->place.time.zoom.until);
	int height = MIN(MAX(terminal.rows / 8, 1), 6), first = terminal.columns + 1, last = -2;
	double highest = 0;

	for (int column = 0; column < strip->columns; column++)
		highest = MAX(highest, strip_column(strip, window, column).peak);
	for (int column = 0; column < strip->columns; column++) {
		struct strip_load load = strip_column(strip, window, column);
		double scale = highest > 0 ? 8 * height / highest : 0;
		bool is_chosen = has_marks && load.period.since < range.until &&
				 range.since < load.period.until;

		for (long level = 0; load.period.until && level < height; level++)
			terminal_put(canvas->row + height - 1 - (int)level, SCALE_WIDTH + column, 1,
				     is_chosen ? STYLE_CHOSEN_BAR : STYLE_BAR,
				     cell_of(lround(load.mean * scale) - 8 * level,
					     lround(load.peak * scale) - 8 * level, !level));
		first = is_chosen ? MIN(first, SCALE_WIDTH + column) : first;
		last = is_chosen ? SCALE_WIDTH + column : last;
	}
	buffer_printf(&canvas->text, "%5.*f", (highest < 999.95) + (highest < 99.995), highest);
	flush(canvas, STYLE_PLAIN, 1);
	if (height > 1)
		terminal_put(canvas->row, 0, SCALE_WIDTH, STYLE_PLAIN,
			     screen_mode(screen)->is_time ? "waits" : " CPUs");
	canvas->row += height - 1;
	if (window.until)
		draw_axis(canvas, window, first, last);
	else
		canvas->row++;
}

static void draw_tabs(struct canvas *canvas)
{
	static const char *const owners[LABEL_PUBLIC_COUNT] = {
		[LABEL_COMM] = "Comms",	       [LABEL_PID] = "Pids",
		[LABEL_UNIT] = "Units",	       [LABEL_CONTAINER] = "Containers",
		[LABEL_PROCESS] = "Processes", [LABEL_THREAD] = "Threads",
		[LABEL_POD] = "Pods",
	};
	const struct place *place = &canvas->screen->place;
	const char *names[] = {
		"Functions", owners[place->by], "Threads", "Calls", "Flame", "Waits"
	};
	int column = 0;

	for (size_t tab = 0; tab < screen_tab_count(canvas->screen); tab++) {
		buffer_printf(&canvas->text, tab == place->tab ? "[%zu %s]" : " %zu %s ", tab + 1,
			      names[tab]);
		column = terminal_put(canvas->row, column, terminal.columns,
				      tab == place->tab ? STYLE_CURSOR : STYLE_PLAIN,
				      canvas->text.data ?: "");
		buffer_resize(&canvas->text, 0);
	}
	canvas->row++;
}

static void append_search(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;
	const struct search *search = &screen->contents.search;

	buffer_printf(&canvas->text, "/%s%s", search->text ?: "", screen->is_typing ? "_" : "");
	if (search->fault[0]) {
		buffer_printf(&canvas->text, "  no such text, and a bad expression: %s",
			      search->fault);
	} else if (search_is_set(search)) {
		buffer_printf(&canvas->text, "  %smatches %.1f%% (",
			      search->is_expression ? "as an expression, " : "",
			      draw_percent(screen, screen->contents.matched));
		draw_append_value(screen, &canvas->text, screen->contents.matched);
		buffer_append_string(&canvas->text, screen->is_typing ? ")" : ")  Esc clears");
	}
}

static void draw_last_line(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;

	if (screen->notice[0])
		buffer_append_string(&canvas->text, screen->notice);
	else if (screen->is_typing || screen->place.search)
		append_search(canvas);
	else
		buffer_printf(&canvas->text, "? help  q quit  %s/ search  Enter %s  f focus  %s",
			      screen_has_times(screen) ? "p peak  [ ] time  " : "",
			      screen->place.tab == TAB_FLAME ? "zoom" : "open",
			      screen->place.tab == TAB_FLAME ? "i invert" : "Esc undo");
	canvas->row = terminal.rows - 1;
	flush(canvas, STYLE_BOLD, 1);
}

/* Returns how many rows it takes. */
static int draw_news(struct canvas *canvas)
{
	size_t unread = messages_count() - canvas->screen->messages_seen;
	const char *log = messages_text(MESSAGES_LOG), *end = strrchr(log, '\n'), *start;

	if (!unread || !end)
		return 0;
	start = memrchr(log, '\n', end - log);
	start = start ? start + 1 : log;
	buffer_printf(&canvas->text, "%zu new (m): %s", unread,
		      start + MIN(strcspn(start, " ") + 1, (size_t)(end - start)));
	canvas->row = terminal.rows - 2;
	flush(canvas, STYLE_WARNING, 1);
	return 1;
}

static void draw_pager(struct canvas *canvas)
{
	struct screen *screen = canvas->screen;
	const char *output = messages_text(MESSAGES_OUTPUT), *rest;
	long count = 0, row;

	if (screen->pager == PAGER_HELP) {
		buffer_append_string(&canvas->text, keys_help);
	} else {
		if (*output)
			buffer_printf(&canvas->text, "The command's output:\n%s\n", output);
		buffer_append_string(&canvas->text, messages_count() ? messages_text(MESSAGES_LOG) :
								       "No messages.");
		screen->messages_seen = messages_count();
	}
	for (rest = canvas->text.data ?: ""; *rest; count++)
		rest = terminal_put_wrapped(-1, STYLE_PLAIN, rest);
	screen->page_rows = terminal.rows - 1;
	screen->pager_scroll = MIN((long)screen->pager_scroll, MAX(count - screen->page_rows, 0));
	row = -(long)screen->pager_scroll;
	for (rest = canvas->text.data ?: ""; *rest && row < screen->page_rows; row++)
		rest = terminal_put_wrapped((int)row, STYLE_PLAIN, rest);
	terminal_put(terminal.rows - 1, 0, terminal.columns, STYLE_CURSOR,
		     count > screen->page_rows ? "Up and Down scroll. Any other key goes back." :
						 "Any key goes back.");
}

void draw_screen(struct screen *screen)
{
	struct canvas canvas = { screen, .row = 0 };
	int top;

	terminal_begin();
	if (screen->pager) {
		draw_pager(&canvas);
	} else if (terminal.rows < FEWEST_ROWS || terminal.columns < FEWEST_COLUMNS) {
		buffer_printf(&canvas.text, "cprof top needs %d columns and %d rows. q quits.",
			      FEWEST_COLUMNS, FEWEST_ROWS);
		flush(&canvas, STYLE_PLAIN, terminal.rows);
	} else {
		draw_title(&canvas);
		draw_totals(&canvas);
		if (screen_has_times(screen))
			draw_strip(&canvas);
		draw_caveats(&canvas);
		draw_tabs(&canvas);
		top = canvas.row;
		draw_body(screen, top, terminal.rows - 1 - draw_news(&canvas) - top);
		draw_last_line(&canvas);
	}
	terminal_show();
	buffer_free(&canvas.text);
}
