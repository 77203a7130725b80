#include "format/input/text_reader.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "format/read_error.h"
#include "format/spelling.h"
#include "profile/frame_name.h"

void text_reader_free(struct text_reader *reader)
{
	intern_free(&reader->texts);
	array_free(&reader->frames);
	array_free(&reader->stack);
}

bool text_reader_next(struct text_reader *reader, struct span *line)
{
	while (reader->rest.size) {
		*line = span_split(&reader->rest, reader->line_end);
		reader->line++;
		/* Also on later lines, where files were joined. */
		span_drop_prefix(line, "\xef\xbb\xbf");
		span_take_last(line, SPAN_BLANKS);
		if (line->size)
			return true;
	}
	return false;
}

int text_reader_fail(const struct text_reader *reader, const char *message)
{
	return log_error(-EINVAL, "%s:%zu: %s", reader->name, reader->line, message);
}

void text_reader_skip(struct text_reader *reader)
{
	if (!reader->skipped++)
		reader->first_skipped = reader->line;
}

void text_reader_warn_of_skipped(const struct text_reader *reader, const char *fault)
{
	if (reader->skipped == 1)
		log_warning("%s:%zu: skipped this line, which %s", reader->name,
			    reader->first_skipped, fault);
	else if (reader->skipped)
		log_warning("%s:%zu: skipped this line, which %s, and %zu more like it",
			    reader->name, reader->first_skipped, fault, reader->skipped - 1);
}

bool text_reader_ends_in_count(struct span line)
{
	return span_take_last(&line, SPAN_DIGITS ".").size &&
	       span_take_last(&line, SPAN_BLANKS).size;
}

/* Takes only a number that would be written back as it stands. */
static bool take_number(struct span *text, const char *sign, uint32_t *number)
{
	struct span rest = *text, digits = span_take_last(&rest, SPAN_DIGITS);

	if (!digits.size || (digits.size > 1 && digits.data[0] == '0') ||
	    span_number(digits) > UINT32_MAX || !span_drop_suffix(&rest, sign) || !rest.size)
		return false;
	*number = span_number(digits);
	*text = rest;
	return true;
}

bool text_reader_take_offset(struct span *name, uint32_t *offset)
{
	return take_number(name, "+", offset);
}

/*
 * Names hold '@' too ("libc.so.6@0x4a10", "puts@plt", "f /lib/@scope/a.js:4:15"), and so do paths
 * ("mod/x@v1.2/a.go"). The source follows an offset, or else the first that can be nothing else.
 */
static const char *find_source(struct span text)
{
	const char *first = NULL;

	for (const char *at = text.data + 1; at + 1 < span_end(text); at++) {
		struct span name = span_between(text.data, at);
		struct span source = span_between(at + 1, span_end(text));
		uint32_t offset;

		if (*at != '@')
			continue;
		if (text_reader_take_offset(&name, &offset))
			return at;
		if (!first && at[-1] != '/' && at[1] != '[' && !span_starts_with(source, "0x") &&
		    !span_starts_with(source, "plt@"))
			first = at;
	}
	return first;
}

static bool take_source(struct span *text, struct span *source, uint32_t *line)
{
	struct span rest = *text;
	uint32_t number;
	const char *at = take_number(&rest, ":", &number) ? find_source(rest) : NULL;

	if (!at || span_contains(span_between(at, span_end(rest)), ":"))
		return false;
	*source = span_between(at + 1, span_end(rest));
	*line = number;
	*text = span_between(text->data, at);
	return true;
}

static uint32_t add_string(struct text_reader *reader, struct span text)
{
	return profile_add_string(reader->profile, text.data, text.size);
}

static uint32_t parse_frame(struct text_reader *reader, struct span text, bool offsets)
{
	struct frame frame = { 0 };
	struct span source;

	if (span_drop_prefix(&text, SPELLING_INLINED))
		frame.flags |= FRAME_INLINED;
	if (take_source(&text, &source, &frame.line))
		frame.source = add_string(reader, source);
	if (offsets && text_reader_take_offset(&text, &frame.offset))
		frame.flags |= FRAME_HAS_OFFSET;
	frame.name = add_string(reader, text);
	frame.kind = frame_name_kind(profile_string(reader->profile, frame.name));
	return profile_add_frame(reader->profile, &frame);
}

int text_reader_push_frame(struct text_reader *reader, struct span text, bool offsets)
{
	uint32_t id;
	int err = intern_add(&reader->texts, text.data, text.size, &id);

	if (err > 0)
		err = array_push(&reader->frames, parse_frame(reader, text, offsets));
	return err ? read_error_log(-ENOMEM, reader->name) :
		     text_reader_push_id(reader, reader->frames.items[id]);
}

int text_reader_push_id(struct text_reader *reader, uint32_t frame)
{
	if (profile_error(reader->profile) || array_push(&reader->stack, frame))
		return read_error_log(-ENOMEM, reader->name);
	if (reader->stack.count > TEXT_MAX_DEPTH)
		return log_error(-E2BIG,
				 "%s:%zu: a stack deeper than the limit of %d frames; cut it",
				 reader->name, reader->line, TEXT_MAX_DEPTH);
	return 0;
}

/* Text does not say which frames are the kernel's, but all that a kernel function calls are. */
static void mark_kernel_frames(struct text_reader *reader)
{
	uint32_t *frames = reader->stack.items;
	bool in_kernel = false;

	for (size_t i = reader->stack.count; i--;) {
		struct frame frame = *profile_frame(reader->profile, frames[i]);

		in_kernel |= frame.kind == FRAME_KERNEL;
		if (frame_is_woken_by(reader->profile, &frame))
			in_kernel = !strcmp(profile_string(reader->profile, frame.name),
					    PROFILE_WOKEN_BY_INTERRUPT);
		if (in_kernel && frame.kind == FRAME_NATIVE) {
			frame.kind = FRAME_KERNEL;
			frames[i] = profile_add_frame(reader->profile, &frame);
		}
	}
}

int text_reader_add_sample(struct text_reader *reader, struct span root, uint64_t value)
{
	struct labels labels = { .of[LABEL_COMM] = root.size ? add_string(reader, root) : 0 };

	mark_kernel_frames(reader);
	return text_reader_add_labelled(reader, &labels, value);
}

int text_reader_add_labelled(struct text_reader *reader, const struct labels *labels,
			     uint64_t value)
{
	struct profile *profile = reader->profile;
	struct sample sample = { .stack = profile_add_stack(profile, reader->stack.items,
							    reader->stack.count),
				 .value = value };
	size_t sample_count;

	reader->stack.count = 0;
	sample.labels = profile_add_labels(profile, labels);
	if (sample.value)
		profile_add_sample(profile, &sample);
	if (profile_error(profile) == -EOVERFLOW)
		return text_reader_fail(reader,
					"the counts add up to 2^63 or more; scale them down");
	if (profile_error(profile))
		return read_error_log(-ENOMEM, reader->name);
	profile_samples(profile, &sample_count);
	if (sample_count + profile_frame_count(profile) > TEXT_MAX_DISTINCT)
		return log_error(
			-E2BIG,
			"%s:%zu: past the limit of %u distinct frames and stacks; split the file",
			reader->name, reader->line, TEXT_MAX_DISTINCT);
	return 0;
}

void text_reader_reverse(struct text_reader *reader, size_t start, size_t end)
{
	uint32_t *frames = reader->stack.items;

	for (; start + 1 < end; start++, end--) {
		uint32_t first = frames[start];

		frames[start] = frames[end - 1];
		frames[end - 1] = first;
	}
}
