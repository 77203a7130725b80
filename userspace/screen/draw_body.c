/* The table or the flame graph, and below it the whole name of what the cursor is on. */
#include <inttypes.h>
#include <string.h>

#include "format/caption.h"
#include "screen/state.h"
#include "screen/terminal.h"

#define VALUE_WIDTH 9
#define MOST_NAME_ROWS 3

double draw_percent(const struct screen *screen, uint64_t value)
{
	return 100.0 * (double)value / (double)(profile_total(screen->contents.sum) ?: 1);
}

void draw_append_value(const struct screen *screen, struct buffer *out, uint64_t value)
{
	if (screen_mode(screen)->is_time)
		caption_append_duration(out, value);
	else
		buffer_printf(out, "%" PRIu64, value);
}

static void append_cell(const struct screen *screen, struct buffer *out, uint64_t value)
{
	struct buffer cell = { 0 };

	draw_append_value(screen, &cell, value);
	buffer_printf(out, " %*s", VALUE_WIDTH - 1, cell.data ?: "");
	buffer_free(&cell);
}

static void append_share(const struct screen *screen, struct buffer *out, uint64_t value)
{
	buffer_printf(out, "%6.1f%%", draw_percent(screen, value));
	append_cell(screen, out, value);
}

static void append_headings(const struct screen *screen, struct buffer *out)
{
	static const char *const selves[] = {
		[RANK_SELF] = "*SELF", [RANK_TOTAL] = "SELF", [RANK_OWN] = "*OWN"
	};
	const struct place *place = &screen->place;
	const char *unit = screen_mode(screen)->is_time				    ? "TIME" :
			   unit_is_plain(&profile_info(screen->contents.sum)->unit) ? "SAMPLES" :
										      "VALUE";

	if (place->tab == TAB_FUNCTIONS)
		buffer_printf(out, " %7s%9s%7s%9s  FUNCTION   (t total, o own code)",
			      selves[place->ranking], unit,
			      place->ranking == RANK_TOTAL ? "*TOTAL" : "TOTAL", unit);
	else if (place->tab == TAB_CALLS)
		buffer_printf(out, "   TOTAL%9s  FUNCTION", unit);
	else if (place->tab == TAB_WAITS)
		buffer_printf(out, "   SHARE%9s   WAITS     MEAN  CALL (KIND)", unit);
	else
		buffer_printf(
			out, "   SHARE%9s%8s  %s", unit,
			screen_mode(screen)->is_time ? "THREADS" : "CPUS",
			label_specs[place->tab == TAB_THREADS ? LABEL_THREAD : place->by].heading);
}

static void append_numbers(const struct screen *screen, struct buffer *out, const struct row *row)
{
	const struct profile_info *info = profile_info(screen->contents.sum);
	enum tab tab = screen->place.tab;

	if (tab == TAB_FUNCTIONS)
		append_share(screen, out, row->self);
	append_share(screen, out, row->total);
	if (tab == TAB_WAITS && row->waits) {
		buffer_printf(out, " %7" PRIu64, row->waits);
		append_cell(screen, out, (row->total + row->waits / 2) / row->waits);
	} else if (tab == TAB_WAITS) {
		buffer_printf(out, "%8s%9s", "-", "-");
	} else if (row->role == ROW_OWNER && profile_recorded_time(info) &&
		   profile_value_time(info) && !screen->config->source->mixes_rates) {
		buffer_printf(out, " %7.2f",
			      (double)row->total * (double)profile_value_time(info) /
				      (double)profile_recorded_time(info));
	} else if (row->role == ROW_OWNER) {
		buffer_printf(out, "%8s", "-");
	}
	buffer_append_string(out, "  ");
}

static void append_name(const struct screen *screen, struct buffer *out, const struct row *row)
{
	buffer_printf(out, *row->note ? "%s (%s)" : "%s", row->name, row->note);
	if (screen->place.tab == TAB_CALLS && row->self) {
		buffer_printf(out, " (self %.1f%%, ", draw_percent(screen, row->self));
		draw_append_value(screen, out, row->self);
		buffer_append_byte(out, ')');
	}
}

/* Scrolls as little as will show that line, and the one above, which may be a heading. */
static size_t scroll_to(struct screen *screen, size_t line, size_t count, int rows)
{
	size_t *scroll = &screen->place.scroll;

	screen->page_rows = rows;
	*scroll = MIN(*scroll, MIN(MAX(line, 1) - 1, MAX(count, (size_t)rows) - rows));
	*scroll = MAX(*scroll, MAX(line + 1, (size_t)rows) - rows);
	return *scroll;
}

/* Over the end of a name that has left no room for it. */
static void draw_note(int row, enum style style, const char *note, struct buffer *text)
{
	int width = (int)MIN(strlen(note) + strlen("~ ()"), (size_t)terminal.columns / 3);

	buffer_resize(text, 0);
	buffer_printf(text, "%s (%s)", terminal_cut_mark(), note);
	terminal_fill(row, terminal.columns - width, width, style, " ");
	terminal_put(row, terminal.columns - width, width, style, text->data ?: "");
}

static void draw_table(struct screen *screen, int top, int rows, struct buffer *text)
{
	const struct contents *contents = &screen->contents;
	size_t cursor = screen->place.cursor, count = contents->rows.all.count;
	size_t first = scroll_to(screen, cursor, count, rows);

	for (size_t at = first; at < MIN(count, first + rows); at++, top++) {
		const struct row *row = &contents->rows.all.items[at];
		enum style style = row->role == ROW_HEADING ? STYLE_BOLD : STYLE_PLAIN;

		buffer_resize(text, 0);
		if (row->role != ROW_HEADING) {
			buffer_append_byte(text, at == cursor ? '>' : ' ');
			append_numbers(screen, text, row);
			if (screen->place.tab == TAB_CALLS &&
			    search_matches(&contents->search, row->name))
				style = STYLE_MATCH;
		}
		append_name(screen, text, row);
		style = at == cursor ? STYLE_CURSOR : style;
		if (at == cursor)
			terminal_fill(top, 0, terminal.columns, style, " ");
		terminal_put(top, 0, terminal.columns, style, text->data ?: "");
		if (screen->place.tab == TAB_WAITS && *row->note &&
		    text->size > (size_t)terminal.columns)
			draw_note(top, style, row->note, text);
	}
}

static enum style style_of(const struct flame_box *box)
{
	if (box->kind == FRAME_MARKER)
		return STYLE_OTHER_BOX;
	if (box->kind == FRAME_KERNEL)
		return STYLE_KERNEL_BOX;
	return box->kind == FRAME_NATIVE ? STYLE_NATIVE_BOX : STYLE_RUNTIME_BOX;
}

/* Where a name is too long, its last parts tell most: "step" of "shop::Cart::step(int)". */
static const char *shorten(const struct flame_box *box, struct buffer *text)
{
	const char *start = box->name, *end = start + strcspn(start, "(< ");
	const char *separators = box->kind >= FRAME_PYTHON ? "." : ":/";

	while (end - start + (start > box->name) + (*end != '\0') >= box->width &&
	       start + strcspn(start, separators) < end - 1)
		start += strcspn(start, separators) + 1;
	buffer_resize(text, 0);
	buffer_printf(text, "%s%s", start > box->name ? terminal_cut_mark() : "",
		      start + strspn(start, start > box->name ? separators : ""));
	return text->data ?: "";
}

static void draw_flame(struct screen *screen, int top, int rows, struct buffer *text)
{
	const struct flame *flame = &screen->contents.flame;
	const struct flame_box *cursor = &flame->boxes.items[screen->place.cursor];
	size_t levels = flame->boxes.items[flame->boxes.count - 1].level + 1, first;

	/* What the box calls stays in view too. */
	scroll_to(screen, MIN(cursor->level + rows / 2, levels - 1), levels, rows);
	first = scroll_to(screen, cursor->level, levels, rows);
	array_for_each(box, &flame->boxes) {
		bool matches = box->level && search_matches(&screen->contents.search, box->name);
		enum style style = box == cursor ? STYLE_CURSOR :
				   matches	 ? STYLE_MATCH :
						   style_of(box);
		int row = top + (int)(box->level - first);

		if (box->level < first || box->level >= first + rows)
			continue;
		terminal_fill(row, box->column, box->width, style, terminal.has_colour ? " " : "-");
		terminal_put(row, box->column, 1, style, box == cursor ? ">" : matches ? "*" : "|");
		terminal_put(row, box->column + 1, box->width - 1, style, shorten(box, text));
	}
}

static void append_flame_heading(const struct screen *screen, struct buffer *out)
{
	const struct flame *flame = &screen->contents.flame;
	const struct flame_view *view = &screen->place.flame;

	buffer_append_string(out, view->is_inverted ? " Callers below" : " Callees below");
	if (flame->boxes.count)
		buffer_printf(out, ", %u levels", flame->boxes.items[flame->boxes.count - 1].level);
	buffer_append_string(out, view->zoom ? ", zoomed" : "");
	if (view->focus)
		buffer_printf(out, ", focus on %s", view->focus);
}

static const char *why_empty(const struct screen *screen)
{
	const struct contents *contents = &screen->contents;

	if (screen->config->live && !screen->strip.points.count)
		return "Waiting for the first samples...";
	if (screen->config->live && !profile_info(contents->sum)->duration)
		return "This range has been forgotten. Esc goes to the latest.";
	if (!profile_total(contents->sum))
		return contents->filter.stalls ? "No stalls in this range. w shows idle waits." :
		       filter_is_set(&contents->filter) ?
						 "No samples in this range match the filters." :
						 "No samples in this range.";
	if (screen->place.tab == TAB_CALLS && !screen->place.function)
		return "Press Enter on a function to see its callers and callees.";
	if (screen->place.tab == TAB_CALLS || screen->place.tab == TAB_FLAME)
		return "This function has no samples here. Esc goes to the others.";
	return "No row matches the search.";
}

/* Returns how many rows it has taken above `end`. */
static int draw_detail(const struct screen *screen, int end, int most, struct buffer *text)
{
	const struct contents *contents = &screen->contents;
	size_t at = screen->place.cursor;
	const char *rest;
	int rows = 0;

	buffer_resize(text, 0);
	if (contents->flame.boxes.count) {
		const struct flame_box *box = &contents->flame.boxes.items[at];

		buffer_printf(text, "%.1f%% (", draw_percent(screen, box->value));
		draw_append_value(screen, text, box->value);
		buffer_printf(text, ") %s", box->name);
	} else {
		append_numbers(screen, text, &contents->rows.all.items[at]);
		append_name(screen, text, &contents->rows.all.items[at]);
		if (text->size < (size_t)terminal.columns)
			return 0;
		buffer_resize(text, 0);
		append_name(screen, text, &contents->rows.all.items[at]);
	}
	for (rest = text->data ?: ""; *rest && rows < most; rows++)
		rest = terminal_put_wrapped(-1, STYLE_PLAIN, rest);
	rest = text->data ?: "";
	for (int row = end - rows; row < end - 1; row++)
		rest = terminal_put_wrapped(row, STYLE_BOLD, rest);
	terminal_put(end - 1, 0, terminal.columns, STYLE_BOLD, rest);
	return rows;
}

void draw_body(struct screen *screen, int top, int rows)
{
	struct buffer text = { 0 };

	if (rows < 3)
		return;
	(screen->place.tab == TAB_FLAME ? append_flame_heading : append_headings)(screen, &text);
	terminal_fill(top, 0, terminal.columns, STYLE_HEADING, " ");
	terminal_put(top, 0, terminal.columns, STYLE_HEADING, text.data ?: "");
	if (!contents_count(&screen->contents)) {
		terminal_put(top + 1, 1, terminal.columns, STYLE_PLAIN, why_empty(screen));
	} else {
		rows -= 1 + draw_detail(screen, top + rows, MIN(rows - 2, MOST_NAME_ROWS), &text);
		if (screen->place.tab == TAB_FLAME)
			draw_flame(screen, top + 1, rows, &text);
		else
			draw_table(screen, top + 1, rows, &text);
	}
	buffer_free(&text);
}
