#include "format/input/text_reader.h"

#include "base/log.h"

/* Removes the count, and the blanks before it, from the end of a line. "12.0" counts as 12. */
static bool take_count(struct span *line, struct span *count)
{
	struct span whole = *line;

	span_take_last(&whole, "0");
	if (span_drop_suffix(&whole, "."))
		*line = whole;
	*count = span_take_last(line, SPAN_DIGITS);
	return count->size && span_take_last(line, SPAN_BLANKS).size;
}

static int read_stack(struct text_reader *reader, struct span stack, struct span count)
{
	struct span root = span_split(&stack, ';');
	uint32_t offset;

	if (reader->no_offsets)
		text_reader_take_offset(&root, &offset);
	while (stack.size) {
		int err =
			text_reader_push_frame(reader, span_split(&stack, ';'), reader->no_offsets);

		if (err)
			return err;
	}
	text_reader_reverse(reader, 0, reader->stack.count);
	return text_reader_add_sample(reader, root, count);
}

int folded_read(struct text_reader *reader)
{
	struct span line, count;
	size_t stacks = 0, with_two_counts = 0;
	int err = 0;

	while (!err && text_reader_next(reader, &line)) {
		bool may_be_comment = span_starts_with(span_trim(line), "#");

		if (take_count(&line, &count)) {
			err = read_stack(reader, span_trim(line), count);
			stacks++;
			with_two_counts += take_count(&line, &count);
		} else if (!may_be_comment) {
			err = text_reader_fail(
				reader,
				"expected a folded stack and a whole count, such as 'main;work 12'; cprof reads pprof, folded and bpftrace text");
		}
	}
	if (!err && stacks > 1 && with_two_counts == stacks)
		log_warning(
			"%s has two counts on every line, like a diff: the first is read as part of a name",
			reader->name);
	return err;
}
