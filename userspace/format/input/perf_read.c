/*
 * `perf script` prints a heading for each sample, then a line for each frame, leaf first, and a
 * blank line. Without call chains, a sample is one line: the heading, with its only frame.
 */
#include "format/input/text_reader.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/text.h"
#include "format/input/perf_line.h"
#include "format/read_error.h"

#define LINES_TO_RECOGNIZE 64
#define MAX_EVENTS_NAMED 16
#define SEVERAL_FRAMES UINT32_MAX /* in place of the frame of a line */

struct perf_reader {
	struct text_reader *text;
	struct perf_heading heading; /* of the sample that is open */
	bool is_open, is_wanted, has_headings;
	struct span event; /* the one that is read */
	bool has_event;
	struct span events[MAX_EVENTS_NAMED];
	size_t event_count;
	uint64_t period; /* of the first sample; 0 if it has none */
	bool periods_differ, tells_of_losses, frames_have_files;
	struct buffer name;
};

static bool is_comment(struct span line)
{
	return span_starts_with(line, "# ") || span_equals(line, span_of("#"));
}

/* perf indents a frame by a tab, and pads its address to 16 digits. */
static bool is_padded_frame(struct span line)
{
	struct perf_frame frame;

	return perf_line_frame(line, &frame) && span_end(frame.address) - line.data >= 16 &&
	       (frame.file.size || span_starts_with(line, "\t"));
}

/*
 * A folded line ends in a count, and so may a tracepoint's details, but perf pads the comm. An
 * indented folded line shows itself by the callers that stand where the comm would.
 */
static bool is_plainly_heading(struct span line, bool has_count)
{
	struct perf_heading heading;

	if (!perf_line_heading(line, &heading))
		return false;
	if (has_count)
		return span_starts_with(line, " ") && !span_contains(heading.comm, ";") &&
		       heading.time.size && heading.event.size;
	return heading.frame.size || heading.time.size ||
	       (heading.tid.size && heading.event.size && !heading.details.size);
}

/* By a vote, since a stray line among folded ones may look like anything. */
bool perf_recognize(const struct text_reader *reader)
{
	size_t frames = 0, headings = 0, stacks = 0;
	struct text_reader ahead = *reader;
	struct span line;

	for (int seen = 0; seen < LINES_TO_RECOGNIZE && text_reader_next(&ahead, &line);) {
		bool has_count = text_reader_ends_in_count(line);

		if (is_comment(line))
			continue;
		seen++;
		if (!has_count && is_padded_frame(line))
			frames++;
		else if (is_plainly_heading(line, has_count))
			headings++;
		else
			stacks += has_count;
	}
	return 2 * frames + headings > stacks;
}

static uint32_t add_string(struct profile *profile, struct span text)
{
	return text.size ? profile_add_string(profile, text.data, text.size) : 0;
}

static enum frame_kind kind_of(struct span address, const char *file)
{
	/* Other names in square brackets are the kernel and its modules. */
	static const char *const of_users[] = { "[unknown]", "[vdso]", "[vsyscall]", "[heap]",
						"[stack",    "[anon",  "[uprobes]",  "[JIT]" };
	/* Above the kernel lie the vsyscall page, and the -1 with which an unwinder gives up. */
	bool is_high = address.size == 16 && span_starts_with(address, "ffff") &&
		       !span_starts_with(address, "ffffffffff");
	const char *name = text_basename(file);

	if (!fnmatch("perf-[0-9]*.map", name, 0) || !fnmatch("jitted-[0-9]*.so", name, 0))
		return FRAME_JIT;
	for (size_t i = 0; i < ARRAY_SIZE(of_users); i++)
		if (text_starts_with(file, of_users[i]))
			return is_high ? FRAME_KERNEL : FRAME_NATIVE;
	return is_high || *file == '[' || text_starts_with(name, "vmlinux") ||
			       text_ends_with(name, ".ko") || strstr(name, ".ko.") ?
		       FRAME_KERNEL :
		       FRAME_NATIVE;
}

/* As in stackcollapse-perf.pl, all code of a file that perf could not name is one frame. */
static struct span name_of(struct perf_reader *reader, const struct perf_frame *parts,
			   const char *file)
{
	const struct span unknown = span_of("[unknown]");
	bool is_known = *file && !span_equals(parts->file, unknown);

	buffer_resize(&reader->name, 0);
	if (!parts->symbol.size && !is_known)
		buffer_printf(&reader->name, "0x%.*s", (int)parts->address.size,
			      parts->address.data);
	else if (is_known && (!parts->symbol.size || span_equals(parts->symbol, unknown)))
		buffer_printf(&reader->name, "[%s]", text_basename(file));
	else
		return parts->symbol;
	return (struct span){ reader->name.data, reader->name.size };
}

/* perf-map-agent names Java code "caller->inlined". Returns the last part, and removes it. */
static struct span take_inlined(struct span *name)
{
	struct span all = *name;

	for (struct span rest = all; rest.size > 2; rest.size--) {
		if (span_drop_suffix(&rest, "->")) {
			*name = rest;
			return span_between(span_end(rest) + 2, span_end(all));
		}
	}
	name->size = 0;
	return all;
}

static int parse_frames(struct perf_reader *reader, const struct perf_frame *parts)
{
	struct profile *profile = reader->text->profile;
	bool has_file = !span_equals(parts->file, span_of("inlined"));
	uint32_t path = has_file ? add_string(profile, parts->file) : 0;
	const char *file = profile_string(profile, path);
	struct span name = name_of(reader, parts, file);
	struct frame frame = { .kind = kind_of(parts->address, file) };
	bool is_chain = frame.kind == FRAME_JIT && span_starts_with(name, "L") &&
			(span_contains(name, ";") || span_contains(name, "::"));
	int err = reader->name.error ? read_error_log(-ENOMEM, NULL) : 0;

	if (frame.kind == FRAME_NATIVE && *file != '[')
		frame.path = path;
	while (!err && name.size) {
		struct span part = is_chain ? take_inlined(&name) : name;

		name.size = is_chain ? name.size : 0;
		frame.name = add_string(profile, part);
		/* Old versions print nonsense as the offset in the kernel. */
		if (!name.size && has_file && parts->offset.size && parts->offset.size < 8) {
			char digits[8] = "";

			memcpy(digits, parts->offset.data, parts->offset.size);
			frame.offset = strtoul(digits, NULL, 16);
			frame.flags = FRAME_HAS_OFFSET;
		}
		err = text_reader_push_id(reader->text, profile_add_frame(profile, &frame));
	}
	return err;
}

/* Most lines come again and again, so each is parsed once. */
static int push_frame(struct perf_reader *reader, struct span line, const struct perf_frame *parts)
{
	struct text_reader *text = reader->text;
	size_t depth = text->stack.count;
	uint32_t id;
	int err = intern_add(&text->texts, line.data, line.size, &id);

	if (err < 0 || (err && array_push(&text->frames, SEVERAL_FRAMES)))
		return read_error_log(-ENOMEM, NULL);
	if (text->frames.items[id] != SEVERAL_FRAMES)
		return text_reader_push_id(text, text->frames.items[id]);
	err = parse_frames(reader, parts);
	if (text->stack.count == depth + 1)
		text->frames.items[id] = text->stack.items[depth];
	return err;
}

static uint32_t id_of(struct span text)
{
	return span_starts_with(text, "-") || span_number(text) >= LABEL_MERGED ? 0 :
										  span_number(text);
}

static int close_sample(struct perf_reader *reader)
{
	const struct perf_heading *heading = &reader->heading;
	struct text_reader *text = reader->text;
	uint64_t period = span_number(heading->period);
	bool is_wanted = reader->is_open && reader->is_wanted;
	struct labels labels = { 0 };
	struct perf_frame frame;
	int err = 0;

	reader->is_open = false;
	if (!is_wanted)
		return 0;
	if (!text->stack.count && heading->frame.size && perf_line_frame(heading->frame, &frame))
		err = push_frame(reader, heading->frame, &frame);
	if (!profile_total(text->profile))
		reader->period = period;
	reader->periods_differ |= period != reader->period;
	labels.of[LABEL_COMM] = add_string(text->profile, heading->comm);
	labels.of[LABEL_PID] = id_of(heading->pid);
	labels.of[LABEL_THREAD] = id_of(heading->tid);
	return err ?: text_reader_add_labelled(text, &labels, period ?: 1);
}

/* An event without its modifiers: "cycles" of "cycles:u", but all of "sched:sched_switch". */
static struct span plain_event(struct span event)
{
	struct span rest = event;

	span_take_last(&rest, "ukhIGHpPSDWebR");
	return span_drop_suffix(&rest, ":") ? rest : event;
}

static bool wants_event(struct perf_reader *reader, struct span event)
{
	const char *wanted = reader->text->sample_type;
	size_t place = 0;

	while (place < reader->event_count && !span_equals(reader->events[place], event))
		place++;
	if (place == reader->event_count && place < MAX_EVENTS_NAMED && event.size)
		reader->events[reader->event_count++] = event;
	if (!reader->has_event && (!wanted || span_equals(event, span_of(wanted)) ||
				   span_equals(plain_event(event), span_of(wanted)))) {
		reader->event = event;
		reader->has_event = true;
	}
	/* The list of events would not tell of this one. */
	if (reader->has_event && !event.size != !reader->event.size)
		text_reader_skip(reader->text);
	return reader->has_event && span_equals(event, reader->event);
}

static int open_sample(struct perf_reader *reader, const struct perf_heading *heading)
{
	int err = close_sample(reader);

	reader->heading = *heading;
	reader->is_open = true;
	reader->is_wanted = !heading->is_record && wants_event(reader, heading->event);
	reader->tells_of_losses |= span_starts_with(heading->event, "PERF_RECORD_LOST");
	return err;
}

static bool frame_follows(struct text_reader ahead)
{
	size_t number = ahead.line;
	struct span line;

	return text_reader_next(&ahead, &line) && ahead.line == number + 1 && is_padded_frame(line);
}

/* Each frame names its file, unless -F has left those out or the text ends within the line. */
static int read_frame(struct perf_reader *reader, struct span line, const struct perf_frame *frame)
{
	struct text_reader *text = reader->text;

	if (reader->frames_have_files && !frame->file.size && !text->rest.size) {
		log_warning("%s is cut short, so its last stack is not whole", text->name);
		return text_reader_push_id(text,
					   profile_add_marker(text->profile, PROFILE_TRUNCATED));
	}
	reader->frames_have_files |= span_starts_with(frame->file, "/");
	return push_frame(reader, line, frame);
}

static int read_line(struct perf_reader *reader, struct span line)
{
	struct perf_heading heading = { 0 };
	struct perf_frame frame;
	bool is_frame = perf_line_frame(line, &frame);
	bool has_tab = is_frame && span_starts_with(line, "\t");
	bool is_heading = !has_tab && perf_line_heading(line, &heading);
	bool is_sure =
		is_heading && (heading.time.size || (heading.event.size && heading.tid.size) ||
			       (heading.frame.size && heading.comm.size));
	bool in_chain = reader->is_open && (has_tab || !reader->heading.frame.size);
	int err = 0;

	if (has_tab && !reader->is_open && !reader->has_headings) {
		err = open_sample(reader, &heading);
		in_chain = true;
	}
	if (is_frame && in_chain && !is_sure)
		return err ?: reader->is_wanted ? read_frame(reader, line, &frame) : 0;
	/* perf's own "Warning:" looks like the name of an event. */
	if (is_heading && !is_sure && !heading.period.size && !heading.tid.size &&
	    !heading.frame.size && !heading.is_record && !frame_follows(*reader->text))
		is_heading = false;
	reader->tells_of_losses |=
		span_starts_with(line, "Processed ") && span_contains(line, " and lost ");
	if (!is_heading && !has_tab && !reader->is_open && frame_follows(*reader->text)) {
		heading = (struct perf_heading){ .comm = span_trim(line) };
		is_heading = true;
	}
	if (is_heading) {
		reader->has_headings = true;
		return open_sample(reader, &heading);
	}
	/* -F +srcline puts a line after each frame, and some records have lines of their own. */
	if (!reader->is_open ||
	    (!reader->heading.is_record && !(span_starts_with(line, "  ") && line.data[2] != ' ')))
		text_reader_skip(reader->text);
	return 0;
}

static int tell_of_events(struct perf_reader *reader)
{
	const struct text_reader *text = reader->text;
	struct buffer *list = &reader->name;

	buffer_resize(list, 0);
	for (size_t i = 0; i < reader->event_count; i++)
		buffer_printf(list, "%s%.*s", i ? ", " : "", (int)MIN(reader->events[i].size, 100),
			      reader->events[i].data);
	if (list->error)
		return read_error_log(-ENOMEM, NULL);
	if (text->sample_type && !reader->has_event)
		return log_error(-EINVAL, "%s has no event '%s': it has %s", text->name,
				 text->sample_type, list->size ? list->data : "no names of events");
	if (!text->sample_type && reader->event_count > 1)
		log_warning(
			"%s has the events %s, and only the first is read: choose one with --sample-type",
			text->name, list->data);
	return 0;
}

/* A sample weighs its period, which counts events, or for a clock nanoseconds. */
static void settle_unit(const struct perf_reader *reader)
{
	struct profile *profile = reader->text->profile;
	struct profile_info info = { .mode = PROFILE_CPU, .unit.is_foreign = true };
	const char *event =
		profile_string(profile, add_string(profile, plain_event(reader->event)));
	bool is_clock =
		text_starts_with(event, "cpu-clock") || text_starts_with(event, "task-clock");

	if (!reader->periods_differ && (is_clock || !*event || !reader->period)) {
		profile_rescale(profile, 1, reader->period ?: 1);
		info.period = is_clock ? reader->period : 0;
	} else if (is_clock) {
		info.period = 1;
		info.unit = unit_of_cpu_time(info.period);
	} else {
		info.unit = unit_of(*event ? event : "events", "count");
		log_info("the counts of %s are %s, and not samples", reader->text->name,
			 info.unit.type);
	}
	profile_set_info(profile, &info);
}

int perf_read(struct text_reader *text)
{
	struct perf_reader reader = { .text = text };
	size_t last = text->line;
	struct span line;
	int err = 0;

	for (; !err && text_reader_next(text, &line); last = text->line) {
		if (text->line > last + 1)
			err = close_sample(&reader);
		if (!err && !is_comment(line))
			err = read_line(&reader, line);
	}
	err = err ?: close_sample(&reader) ?: tell_of_events(&reader);
	buffer_free(&reader.name);
	if (err)
		return err;
	settle_unit(&reader);
	text_reader_warn_of_skipped(text,
				    "is neither the heading of a sample nor one of its frames");
	if (reader.tells_of_losses)
		log_warning("%s tells that perf lost samples, which the shares leave out",
			    text->name);
	return profile_error(text->profile) ? read_error_log(-ENOMEM, NULL) : 0;
}
