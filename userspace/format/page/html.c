/* Writes page.html with its styles, its scripts and the profile, as JSON for page_tree.js. */
#include "format/page/html.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "format/caption.h"
#include "format/printer.h"
#include "format/stack_set.h"
#include "profile/merge.h"
#include "profile/program_frames.h"

#define EMBED(symbol, includes)                                                          \
	__asm__(".pushsection .rodata\n" #symbol ":\n" includes ".byte 0\n.popsection"); \
	extern const char symbol[] __attribute__((visibility("hidden")))
#define INCLUDE(file) ".incbin \"userspace/format/page/" file "\"\n"

EMBED(html_page, INCLUDE("page.html"));
EMBED(html_style, INCLUDE("page.css"));
EMBED(html_script, INCLUDE("page_tree.js") INCLUDE("page_text.js") INCLUDE("page_graph.js")
			   INCLUDE("page_table.js") INCLUDE("page_timeline.js") INCLUDE("page.js"));

/* With '<' escaped, no name can end the script element or open a comment in it. */
static void append_json_string(struct buffer *out, const char *text)
{
	buffer_append_byte(out, '"');
	for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
		if (*byte < ' ' || *byte == 0x7f || strchr("\"\\<>&", *byte))
			buffer_printf(out, "\\u%04x", *byte);
		else
			buffer_append_byte(out, *byte);
	}
	buffer_append_byte(out, '"');
}

/* Empties `scratch`. */
static void append_json_field(struct buffer *out, const char *name, struct buffer *scratch)
{
	buffer_printf(out, "\"%s\":", name);
	append_json_string(out, scratch->data ? scratch->data : "");
	buffer_append_byte(out, ',');
	if (scratch->error)
		out->error = scratch->error;
	buffer_free(scratch);
}

static void append_info(struct buffer *out, const char *side, const struct profile *profile)
{
	const struct profile_info *info = profile_info(profile);
	struct buffer scratch = { 0 };

	buffer_printf(out, "\"%s\":{", side);
	if (info->host)
		spelling_append_name(&scratch, profile_string(profile, info->host), ESCAPE_UTF8);
	append_json_field(out, "host", &scratch);
	caption_append_time(&scratch, info);
	append_json_field(out, "time", &scratch);
	buffer_printf(out,
		      "\"duration\":%" PRIu64 ",\"period\":%" PRIu64 ",\"total\":%" PRIu64 "},\n",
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

static void print_names(struct printer *printer, struct stack_set *set)
{
	static const char letters[] = {
		[FRAME_NATIVE] = 'n', [FRAME_KERNEL] = 'k', [FRAME_JIT] = 'j', [FRAME_MARKER] = 'm',
		[FRAME_PYTHON] = 'p', [FRAME_JAVA] = 'v',   [FRAME_JS] = 's',
	};

	buffer_append_string(&printer->text, "\"kinds\":\"");
	array_for_each(kind, &set->kinds)
		buffer_append_byte(&printer->text, *kind < sizeof(letters) ? letters[*kind] : 'n');
	buffer_append_string(&printer->text, "\",\n\"names\":[");
	for (uint32_t id = 0; id < intern_count(&set->names); id++) {
		buffer_append_string(&printer->text, id ? ",\n" : "");
		append_json_string(&printer->text, stack_set_name(set, id));
		printer_drain(printer);
	}
	buffer_append_string(&printer->text, "],\n");
}

/*
 * Each stack, in order of names: how many frames it shares with the one before, how many follow,
 * those as places in "names" (-1 for no root frame), its value, and in a diff its value before.
 */
static void print_stacks(struct printer *printer, struct stack_set *set, bool is_diff)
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
			buffer_printf(text, ",%" PRId32, (int32_t)entry->names[i]);
		buffer_printf(text, ",%" PRIu64, entry->values[SIDE_AFTER]);
		if (is_diff)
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

/* The whole path of each interpreted function, by its name. */
static void print_paths(struct printer *printer, const struct profile *profile, bool *is_first)
{
	struct buffer scratch = { 0 };

	for (uint32_t id = 0; profile && id < profile_frame_count(profile); id++) {
		const struct frame *frame = profile_frame(profile, id);

		if (!frame_is_interpreted(frame) || !frame->source)
			continue;
		buffer_append_string(&printer->text, *is_first ? "{" : ",\n{");
		*is_first = false;
		spelling_append_frame(&scratch, profile, frame,
				      &(struct spelling){ .escaping = ESCAPE_UTF8 });
		append_json_field(&printer->text, "name", &scratch);
		spelling_append_name(&scratch, profile_string(profile, frame->source), ESCAPE_UTF8);
		append_json_field(&printer->text, "path", &scratch);
		if (!printer->text.error)
			printer->text.data[printer->text.size - 1] = '}'; /* for its comma */
		printer_drain(printer);
	}
}

static int print_frames(struct printer *printer, const struct profile *before,
			const struct profile *after, const struct format_options *options)
{
	struct stack_set set = {
		.spelling = { ESCAPE_UTF8, false, options->by },
		.marks_no_root = true,
	};
	int err = stack_set_fill(&set, before, after);

	if (!err) {
		stack_set_sort_by_name(&set);
		print_names(printer, &set);
		print_stacks(printer, &set, before != NULL);
	}
	stack_set_free(&set);
	return err;
}

/* The other view of the page's switch, if there are interpreted frames. */
static int print_program(struct printer *printer, const struct profile *before,
			 const struct profile *after, const struct format_options *options)
{
	struct profile *program_before, *program;
	bool is_first = true;
	int err = -ENOMEM;

	if (!program_frames_exist(after) && !(before && program_frames_exist(before)))
		return 0;
	buffer_append_string(&printer->text, ",\n\"paths\":[");
	print_paths(printer, before, &is_first);
	print_paths(printer, after, &is_first);
	buffer_printf(&printer->text, "],\n\"showsAll\":%s,\"program\":{",
		      options->frames == FRAMES_ALL ? "true" : "false");
	program_before = before ? profile_copy_program(before) : NULL;
	program = profile_copy_program(after);
	if (program && (program_before || !before))
		err = print_frames(printer, program_before, program, options);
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
	err = print_frames(&printer, before, after, options);
	if (!err)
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
