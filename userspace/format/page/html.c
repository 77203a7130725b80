/* Writes page.html with its styles, its scripts and the profile, as JSON for page_tree.js. */
#include "format/page/html.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "format/caption.h"
#include "format/json.h"
#include "format/printer.h"
#include "format/stack_set.h"
#include "profile/merge.h"

#define EMBED(symbol, includes)                                                          \
	__asm__(".pushsection .rodata\n" #symbol ":\n" includes ".byte 0\n.popsection"); \
	extern const char symbol[] __attribute__((visibility("hidden")))
#define INCLUDE(file) ".incbin \"userspace/format/page/" file "\"\n"

EMBED(html_page, INCLUDE("page.html"));
EMBED(html_style, INCLUDE("page.css"));
EMBED(html_script, INCLUDE("page_tree.js") INCLUDE("page_text.js") INCLUDE("page_graph.js")
			   INCLUDE("page_table.js") INCLUDE("page_timeline.js") INCLUDE("page.js"));

/* Empties `scratch`. */
static void append_spelled(struct buffer *out, const char *key, struct buffer *scratch)
{
	json_string(out, key, scratch->data ?: "");
	out->error = out->error ?: scratch->error;
	buffer_free(scratch);
}

static void append_info(struct buffer *out, const char *side, const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	struct buffer scratch = { 0 };

	buffer_printf(out, "\"%s\":{", side);
	if (info->host)
		spelling_append_name(&scratch, profile_string(profile, info->host), ESCAPE_UTF8);
	append_spelled(out, "host", &scratch);
	caption_append_time(&scratch, info);
	append_spelled(out, "time", &scratch);
	buffer_printf(out,
		      ",\"duration\":%" PRIu64 ",\"period\":%" PRIu64 ",\"total\":%" PRIu64 "},\n",
		      info->duration, info->period, profile_total(profile));
}

/* Three numbers a point: its start and its duration in milliseconds, and its value. */
static void print_timeline(struct printer *printer, const struct format_options *options)
{
	time_t start = options->timeline_count ? options->timeline[0].start / SECOND : 0;
	struct tm local = { 0 };

	localtime_r(&start, &local);
	buffer_printf(&printer->text, "\"utcOffset\":%ld,\"timeline\":[", local.tm_gmtoff);
	for (size_t i = 0; i < options->timeline_count; i++) {
		const struct timeline_point *point = &options->timeline[i];

		buffer_printf(&printer->text, "%s%llu,%llu,%" PRIu64, i ? ",\n" : "",
			      point->start / MILLISECOND, point->duration / MILLISECOND,
			      point->value);
		printer_drain(printer);
	}
	buffer_append_string(&printer->text, "],\n");
}

/* The names in the order in which the sorted stacks first use them, which no id has a part in. */
struct name_order {
	ARRAY(uint32_t) names;
	uint32_t *places; /* by name, from 1 */
};

static int order_names(struct name_order *order, const struct stack_set *set)
{
	order->places = calloc(set->names.kinds.count + 1, sizeof(*order->places));
	if (!order->places)
		return -ENOMEM;
	array_for_each(entry, &set->entries) {
		for (size_t i = 0; i < entry->depth; i++) {
			uint32_t name = entry->names[i];

			if (name == NAME_NONE || order->places[name])
				continue;
			if (array_push(&order->names, name))
				return -ENOMEM;
			order->places[name] = order->names.count;
		}
	}
	return 0;
}

static void print_names(struct printer *printer, const struct stack_set *set,
			const struct name_order *order)
{
	static const char letters[] = {
		[FRAME_NATIVE] = 'n', [FRAME_KERNEL] = 'k', [FRAME_JIT] = 'j', [FRAME_MARKER] = 'm',
		[FRAME_PYTHON] = 'p', [FRAME_JAVA] = 'v',   [FRAME_JS] = 's',
	};

	buffer_append_string(&printer->text, "\"kinds\":\"");
	array_for_each(name, &order->names) {
		uint8_t kind = set->names.kinds.items[*name];

		buffer_append_byte(&printer->text, kind < sizeof(letters) ? letters[kind] : 'n');
	}
	buffer_append_string(&printer->text, "\",\n\"names\":[");
	array_for_each(name, &order->names) {
		buffer_append_string(&printer->text, name > order->names.items ? ",\n" : "");
		json_string(&printer->text, NULL, stack_set_name(set, *name));
		printer_drain(printer);
	}
	buffer_append_string(&printer->text, "],\n");
}

/*
 * Each stack, in order of names: how many frames it shares with the one before, how many follow,
 * those as places in "names" (-1 for no root frame), its value, and in a diff its value before.
 */
static void print_stacks(struct printer *printer, const struct stack_set *set,
			 const struct name_order *order)
{
	struct buffer *text = &printer->text;
	const struct stack_entry *last = NULL;

	buffer_append_string(text, "\"stacks\":[");
	array_for_each(entry, &set->entries) {
		size_t shared = 0;

		while (last && shared < MIN(last->depth, entry->depth) &&
		       last->names[shared] == entry->names[shared])
			shared++;
		buffer_printf(text, "%s%zu,%zu", last ? ",\n" : "", shared, entry->depth - shared);
		for (size_t i = shared; i < entry->depth; i++)
			buffer_printf(text, ",%" PRId32,
				      entry->names[i] == NAME_NONE ?
					      -1 :
					      (int32_t)order->places[entry->names[i]] - 1);
		buffer_printf(text, ",%" PRIu64, entry->values[SIDE_AFTER]);
		if (set->names.profiles[SIDE_BEFORE])
			buffer_printf(text, ",%" PRIu64, entry->values[SIDE_BEFORE]);
		printer_drain(printer);
		last = entry;
	}
	buffer_append_byte(text, ']');
}

/* Appends the template up to its next slot, an empty element, and stops inside that. */
static void append_until_slot(struct buffer *text, const char **page, const char *end_tag)
{
	const char *slot = strstr(*page, end_tag) + strlen(">");

	buffer_append(text, *page, slot - *page);
	*page = slot;
}

/*
 * Finds by name the path of each interpreted function that a sample has, and tells whether there is
 * any such function. Of several paths it takes AFTER's, and of those the first in the alphabet.
 */
static bool find_paths(const struct name_set *names, enum side side, const char **paths)
{
	const struct profile *profile = names->profiles[side];
	bool found = false;

	for (uint32_t id = 0; profile && id < profile_frame_count(profile); id++) {
		const struct frame *frame = profile_frame(profile, id);
		const char *path = profile_string(profile, frame->source), **known;

		if (!names->of_frames[side][id] || !frame_is_interpreted(frame))
			continue;
		found = true;
		known = &paths[(size_t)(names->of_frames[side][id] - 1) * SIDE_COUNT + side];
		if (*path && (!*known || strcmp(path, *known) < 0))
			*known = path;
	}
	return found;
}

/* Returns whether there are interpreted frames, or -ENOMEM. */
static int print_paths(struct printer *printer, const struct stack_set *set,
		       const struct name_order *order)
{
	const char **paths = calloc(order->names.count + 1, SIDE_COUNT * sizeof(*paths));
	const char *start = "{";
	struct buffer scratch = { 0 };
	bool found = false;

	if (!paths)
		return -ENOMEM;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		found |= find_paths(&set->names, side, paths);
	buffer_append_string(&printer->text, found ? ",\n\"paths\":[" : "");
	array_for_each(name, &order->names) {
		const char **sides = &paths[(size_t)*name * SIDE_COUNT];
		const char *path = sides[SIDE_AFTER] ?: sides[SIDE_BEFORE];

		if (!path)
			continue;
		buffer_append_string(&printer->text, start);
		start = ",\n{";
		json_string(&printer->text, "name", stack_set_name(set, *name));
		spelling_append_name(&scratch, path, ESCAPE_UTF8);
		append_spelled(&printer->text, "path", &scratch);
		json_close(&printer->text, '}');
		printer_drain(printer);
	}
	buffer_append_string(&printer->text, found ? "]" : "");
	free(paths);
	return found;
}

/* Returns 1 if it has printed paths, 0, or -ENOMEM. */
static int print_frames(struct printer *printer, const struct profile *before,
			const struct profile *after, enum format_group by, bool with_paths)
{
	struct stack_set set = { .spelling = { ESCAPE_UTF8, false, by }, .marks_no_root = true };
	struct name_order order = { 0 };
	int err = stack_set_fill(&set, before, after);

	if (!err) {
		stack_set_sort_by_name(&set);
		err = order_names(&order, &set);
	}
	if (!err) {
		print_names(printer, &set, &order);
		print_stacks(printer, &set, &order);
		err = with_paths ? print_paths(printer, &set, &order) : 0;
	}
	array_free(&order.names);
	free(order.places);
	stack_set_free(&set);
	return err;
}

/* The other view of the page's switch. */
static int print_program(struct printer *printer, const struct profile *before,
			 const struct profile *after, const struct format_options *options)
{
	struct profile *program_before, *program;
	int err = -ENOMEM;

	buffer_printf(&printer->text, ",\n\"showsAll\":%s,\"program\":{",
		      options->frames == FRAMES_ALL ? "true" : "false");
	program_before = before ? profile_copy_program(before) : NULL;
	program = profile_copy_program(after);
	if (program && (program_before || !before))
		err = print_frames(printer, program_before, program, options->by, false);
	buffer_append_byte(&printer->text, '}');
	profile_free(program_before);
	profile_free(program);
	return err;
}

int html_write_diff(FILE *out, const struct profile *before, const struct profile *after,
		    const struct format_options *options)
{
	struct printer printer = { .file = out };
	struct buffer *text = &printer.text;
	const char *page = html_page;
	int err;

	append_until_slot(text, &page, "></style>");
	buffer_append_string(text, html_style);
	append_until_slot(text, &page, "></script>");
	buffer_printf(text, "{\"mode\":\"%s\",\n", profile_mode_name(profile_info(after)->mode));
	if (before)
		append_info(text, "before", before);
	append_info(text, "after", after);
	print_timeline(&printer, options);
	err = print_frames(&printer, before, after, options->by, true);
	if (err > 0)
		err = print_program(&printer, before, after, options);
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
