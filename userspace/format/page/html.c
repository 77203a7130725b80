/* Writes page.html with its styles, its scripts and the profile, as JSON for page_data.js. */
#include "format/page/html.h"

#include <string.h>

#include "base/clock.h"
#include "format/caption.h"
#include "format/command.h"
#include "format/comparison.h"
#include "format/json.h"
#include "format/page/history.h"
#include "format/page/samples.h"
#include "format/printer.h"
#include "profile/wait_kind.h"

#define EMBED(symbol, includes)                                                          \
	__asm__(".pushsection .rodata\n" #symbol ":\n" includes ".byte 0\n.popsection"); \
	extern const char symbol[] __attribute__((visibility("hidden")))
#define INCLUDE(file) ".incbin \"userspace/format/page/" file "\"\n"

EMBED(html_page, INCLUDE("page.html"));
EMBED(html_style, INCLUDE("page.css"));
/* clang-format off */
EMBED(html_script,
      INCLUDE("page_data.js") INCLUDE("page_tree.js") INCLUDE("page_text.js")
      INCLUDE("page_search.js") INCLUDE("page_address.js") INCLUDE("page_scope.js")
      INCLUDE("page_graph.js") INCLUDE("page_table.js") INCLUDE("page_bars.js")
      INCLUDE("page_timeline.js") INCLUDE("page_captions.js")
      INCLUDE("page_controls.js") INCLUDE("page.js"));
/* clang-format on */

static void append_side(struct buffer *out, const char *side, const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	struct buffer time = { 0 };

	json_open(out, side, '{');
	json_string(out, "host", profile_string(profile, info->host));
	caption_append_time(&time, info);
	json_take_string(out, "time", &time);
	json_integer(out, "duration", info->duration);
	json_integer(out, "total", profile_total(profile));
	if (!unit_is_plain(&info->unit))
		json_string(out, "unit", unit_words(&info->unit, mode_specs[info->mode].unit).text);
	buffer_printf(out, ",\"weight\":%.17g}", comparison_weight(profile, BASIS_LOAD));
}

static void append_view(struct buffer *out, const struct mode_spec *mode,
			const struct format_options *options)
{
	struct buffer filter = { 0 };

	json_string(out, "mode", mode->name);
	json_open(out, "waits", '[');
	for (enum wait_kind kind = 0; mode->is_time && kind <= WAIT_OTHER; kind++)
		json_string(out, NULL, wait_kind_name(kind));
	json_close(out, ']');
	json_bool(out, "showsAll", options->frames == FRAMES_ALL);
	json_bool(out, "isAbsolute", options->absolute);
	json_open(out, "view", '{');
	json_string(out, "focus", options->focus ?: "");
	json_string(out, "search", options->search ?: "");
	json_string(out, "direction", options->is_inverted ? "callees" : "");
	json_close(out, '}');
	if (options->filter)
		command_append_filters(&filter, options->filter, LABEL_COUNT);
	buffer_append_string(&filter, options->stalls ? " --stalls" : "");
	json_take_string(out, "filter", &filter);
}

/* The page adds a range to the command, and a process of its own or else "process". */
static void append_command(struct buffer *out, enum profile_mode mode,
			   const struct format_options *options)
{
	const char *process = options->filter->by[LABEL_PROCESS].text;
	struct buffer text = { 0 };

	if (options->history->dir)
		command_append_option(&text, "store", options->history->dir);
	buffer_append_string(&text, options->history->naming.data ?: "");
	command_append_option(&text, "mode", profile_mode_name(mode));
	if (group_name(options->by))
		command_append_option(&text, "by", group_name(options->by));
	if (options->frames == FRAMES_ALL)
		command_append_option(&text, "frames", "all");
	command_append_filters(&text, options->filter, LABEL_PROCESS);
	buffer_append_string(&text, options->stalls ? " --stalls" : "");
	json_take_string(out, "options", &text);
	if (process)
		command_append_option(&text, label_option(LABEL_PROCESS), process);
	json_take_string(out, "process", &text);
}

static void append_history(struct buffer *out, enum profile_mode mode,
			   const struct format_options *options)
{
	const struct page_history *history = options->history;

	json_open(out, "history", '{');
	append_command(out, mode, options);
	json_string(out, "losses", history->losses.data ?: "");
	json_open(out, "marks", '[');
	for (size_t i = 0; i < history->mark_count; i++) {
		json_open(out, NULL, '{');
		json_integer(out, "start", history->periods[i][0] / MILLISECOND);
		json_integer(out, "end", history->periods[i][1] / MILLISECOND);
		json_real(out, "load", history->marks[i].load);
		json_string(out, "process", history->marks[i].process.data ?: "");
		json_string(out, "function", history->marks[i].function.data ?: "");
		json_close(out, '}');
	}
	buffer_append_string(out, "]}");
}

/* Appends the template up to its next slot, an empty element, and stops inside that. */
static void append_until_slot(struct buffer *text, const char **page, const char *end_tag)
{
	const char *slot = strstr(*page, end_tag) + strlen(">");

	buffer_append(text, *page, slot - *page);
	*page = slot;
}

int html_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		    const struct format_options *options)
{
	struct printer printer = { .file = out };
	struct buffer *text = &printer.text;
	enum profile_mode mode = profile_info(after)->mode;
	const char *page = html_page;
	int err;

	append_until_slot(text, &page, "></style>");
	buffer_append_string(text, html_style);
	append_until_slot(text, &page, "></script>");
	buffer_append_byte(text, '{');
	append_view(text, &mode_specs[mode], options);
	if (before)
		append_side(text, "before", before);
	append_side(text, "after", after);
	if (options->history)
		append_history(text, mode, options);
	err = page_samples_write(text, before, after, options);
	buffer_append_byte(text, '}');
	append_until_slot(text, &page, "></script>");
	buffer_append_string(text, html_script);
	buffer_append_string(text, page);
	return printer_finish(&printer, err);
}

int html_write(FILE *out, const struct profile *profile, const struct format_options *options)
{
	return html_write_diff(out, NULL, profile, options);
}
