#include "format/input/perf_line.h"

#include <string.h>

/* perf pads these, which tells them from other numbers. Each width includes a space before it. */
#define PERIOD_WIDTH 11
#define ADDRESS_WIDTH 17

/* Far more than a comm has. This bounds the work on a long line. */
#define MAX_COMM_WORDS 16

struct word {
	struct span text;
	size_t width; /* with the blanks before it */
};

static struct word take_word(struct span *line)
{
	size_t blanks = span_take_first(line, SPAN_BLANKS).size, size = 0;
	struct span text;

	while (size < line->size && line->data[size] != ' ' && line->data[size] != '\t')
		size++;
	text = (struct span){ line->data, size };
	*line = span_between(span_end(text), span_end(*line));
	return (struct word){ text, blanks + size };
}

static bool consists_of(struct span text, const char *set)
{
	return span_take_first(&text, set).size && !text.size;
}

static bool is_address(struct span text)
{
	return text.size < ADDRESS_WIDTH && consists_of(text, SPAN_HEX_DIGITS);
}

/* Both a symbol and a path may hold brackets: "f(int) (/bin/a (deleted))". */
static struct span take_file(struct span *text)
{
	const char *mark;
	size_t depth = 0;

	if (!span_ends_with(*text, ")"))
		return (struct span){ 0 };
	/* After an offset, the brackets of the path need not pair. */
	for (struct span rest = *text; (mark = memmem(rest.data, rest.size, "+0x", 3));) {
		rest = span_between(mark + 3, span_end(*text));
		if (span_take_first(&rest, SPAN_HEX_DIGITS).size &&
		    span_drop_prefix(&rest, " (/")) {
			text->size = rest.data - strlen("(/") - text->data;
			return span_between(rest.data - 1, span_end(rest) - 1);
		}
	}
	for (size_t i = text->size; i--;) {
		struct span file;

		depth += (text->data[i] == ')') - (text->data[i] == '(');
		if (depth)
			continue;
		if (!i || text->data[i - 1] != ' ')
			break;
		file = span_between(text->data + i + 1, span_end(*text) - 1);
		text->size = i;
		return file;
	}
	return (struct span){ 0 };
}

bool perf_line_frame(struct span line, struct perf_frame *frame)
{
	struct span rest, offset;

	*frame = (struct perf_frame){ .address = take_word(&line).text };
	if (!is_address(frame->address))
		return false;
	frame->file = take_file(&line);
	frame->symbol = rest = span_trim(line);
	offset = span_take_last(&rest, SPAN_HEX_DIGITS);
	if (offset.size && span_drop_suffix(&rest, "+0x") && rest.size) {
		frame->symbol = rest;
		frame->offset = offset;
	}
	return true;
}

/* A thread that has ended has the id -1. */
static bool is_id(struct span text)
{
	span_drop_prefix(&text, "-");
	return consists_of(text, SPAN_DIGITS);
}

static bool read_ids(struct word word, struct perf_heading *heading)
{
	struct span tid = word.text, pid = span_split(&tid, '/');

	if (!is_id(pid) || (tid.size ? !is_id(tid) : word.width == PERIOD_WIDTH))
		return false;
	heading->tid = tid.size ? tid : pid;
	heading->pid = tid.size ? pid : tid;
	return true;
}

static bool is_cpu(struct span text)
{
	return span_drop_prefix(&text, "[") && span_drop_suffix(&text, "]") && is_id(text);
}

static bool is_time(struct span text)
{
	return span_take_first(&text, SPAN_DIGITS).size && span_drop_prefix(&text, ".") &&
	       span_drop_suffix(&text, ":") && consists_of(text, SPAN_DIGITS);
}

/* The frame comes last. An address of data may stand before it. */
static struct span find_frame(struct span rest, bool may_be_unpadded)
{
	struct span frame = { 0 }, all = rest;

	while (rest.size) {
		struct word word = take_word(&rest);

		if (word.width >= ADDRESS_WIDTH && is_address(word.text))
			frame = span_between(word.text.data, span_end(rest));
	}
	rest = all;
	if (!frame.size && may_be_unpadded && span_ends_with(all, ")") &&
	    is_address(take_word(&rest).text))
		return span_trim(all);
	return frame;
}

/* Whether all that follows a comm can be fields. */
static bool read_fields(struct span rest, struct perf_heading *heading)
{
	struct word word = take_word(&rest);

	*heading = (struct perf_heading){ 0 };
	if (word.width < ADDRESS_WIDTH && read_ids(word, heading))
		word = take_word(&rest);
	if (is_cpu(word.text))
		word = take_word(&rest);
	if (heading->tid.size && consists_of(word.text, "KUHGgMESp"))
		word = take_word(&rest);
	if (is_time(word.text)) {
		heading->time = word.text;
		word = take_word(&rest);
	}
	/* Else "Worker 1 812" would be thread 1 of Worker, with a period of 812. */
	if (consists_of(word.text, SPAN_DIGITS) && word.width != ADDRESS_WIDTH &&
	    word.width != ADDRESS_WIDTH + 1 && (word.width >= PERIOD_WIDTH || heading->time.size)) {
		heading->period = word.text;
		word = take_word(&rest);
	}
	heading->is_record = span_starts_with(word.text, "PERF_RECORD_");
	if (heading->is_record || (word.text.size > 1 && span_drop_suffix(&word.text, ":"))) {
		struct span after = rest;
		struct word next = take_word(&after);

		heading->event = word.text;
		heading->details = rest;
		heading->frame = find_frame(rest, true);
		return heading->is_record || heading->time.size || heading->tid.size ||
		       heading->period.size || !rest.size ||
		       (next.width >= ADDRESS_WIDTH && is_address(next.text));
	}
	if (word.text.size)
		heading->frame = find_frame(
			span_between(span_end(word.text) - word.width, span_end(rest)), false);
	if (heading->time.size || (!word.text.size && (heading->tid.size || heading->period.size)))
		return true;
	return word.width >= ADDRESS_WIDTH && is_address(word.text);
}

bool perf_line_heading(struct span line, struct perf_heading *heading)
{
	struct span rest = line;

	for (int i = 0; i <= MAX_COMM_WORDS && rest.size; i++) {
		/* A comm such as "dd" looks like an address, so a bare frame is the last resort. */
		if (read_fields(rest, heading) && (i || heading->tid.size || heading->time.size ||
						   heading->period.size || heading->event.size)) {
			heading->comm = span_trim(span_between(line.data, rest.data));
			return true;
		}
		take_word(&rest);
	}
	return read_fields(line, heading);
}
