#include "format/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

/* flamegraph.pl reads its input as UTF-8, so its \s is any of these. */
static bool is_perl_space(uint32_t character)
{
	return character == ' ' || character == 0xa0 || character == 0x1680 ||
	       (character >= 0x2000 && character <= 0x200a) || character == 0x2028 ||
	       character == 0x2029 || character == 0x202f || character == 0x205f ||
	       character == 0x3000;
}

/* What flamegraph.pl takes for a count at the end of a line: "12", "12." or "12.5". */
static bool is_count(const char *text)
{
	static const char digits[] = "0123456789";
	size_t whole = strspn(text, digits);

	text += whole;
	if (*text == '.')
		text += 1 + strspn(text + 1, digits);
	return whole && !*text;
}

/* Works in place on printable text, which never grows. Returns the new size. */
static size_t hide_separators(char *text, size_t size)
{
	size_t out = 0;

	for (size_t in = 0, length; in < size; in += length) {
		uint32_t character = 0;
		bool after_key = out >= 2 && text[out - 2] == ']' && text[out - 1] == ':';

		length = text_decode(text + in, size - in, &character);
		if (character == ';') {
			text[out++] = ':';
		} else if (character == 0xfffe || character == 0xffff) {
			text[out++] = '?'; /* XML has no such characters, and the SVG is XML */
		} else if (character == 0xfeff && !in) {
			text[out++] = '?'; /* a reader would drop it as a byte order mark */
		} else if ((character == ' ' && after_key &&
			    isdigit((unsigned char)text[in + 1])) ||
			   (is_perl_space(character) && is_count(text + in + length))) {
			text[out++] = '_';
		} else {
			memmove(text + out, text + in, length);
			out += length;
		}
	}
	return out;
}

/* Escapes what stands from `start` on. Doing it twice changes nothing more. */
static void escape(struct buffer *out, size_t start, enum escaping escaping)
{
	if (out->error)
		return;
	if (escaping == ESCAPE_UTF8) {
		text_mend_utf8(out->data + start, out->size - start);
		return;
	}
	buffer_resize(out, start + text_make_printable(out->data + start, out->size - start));
	if (escaping == ESCAPE_FLAMEGRAPH)
		buffer_resize(out, start + hide_separators(out->data + start, out->size - start));
}

void spelling_append_name(struct buffer *out, const char *name, enum escaping escaping)
{
	size_t start = out->size;

	/* Readers strip indentation, after which a name of spaces is an empty one. */
	buffer_append_string(out, name[strspn(name, " ")] ? name : "?");
	escape(out, start, escaping);
}

void spelling_append_frame(struct buffer *out, const struct profile *profile,
			   const struct frame *frame, const struct spelling *spelling)
{
	size_t start = out->size;

	if (frame->flags & FRAME_INLINED)
		buffer_append_string(out, SPELLING_INLINED);
	spelling_append_name(out, profile_string(profile, frame->name), spelling->escaping);
	if (spelling->offsets && (frame->flags & FRAME_HAS_OFFSET))
		buffer_printf(out, "+%u", frame->offset);
	if (frame_names_file(frame) && frame->line && !out->error &&
	    out->data[out->size - 1] == ')') {
		buffer_resize(out, out->size - 1);
		buffer_printf(out, ":%u)", frame->line);
	} else if (frame->source && !frame_names_file(frame)) {
		buffer_printf(out, "@%s:%u", profile_string(profile, frame->source), frame->line);
	}
	/* Parts that are harmless alone may not be together: "[inlined] " and "7". */
	if (frame->source || (frame->flags & FRAME_INLINED))
		escape(out, start, spelling->escaping);
}

/* Whether a sample with no process is of a tool that records none. It is left as it came. */
static bool stands_alone(const struct profile *profile, const struct sample *sample)
{
	size_t depth;
	const uint32_t *frames = profile_stack(profile, sample->stack, &depth);

	if (!depth)
		return false;
	return strcmp(profile_string(profile, profile_frame(profile, frames[0])->name),
		      PROFILE_LOST) != 0;
}

static void append_part(struct buffer *out, const char *text, size_t size, enum escaping escaping)
{
	size_t start = out->size;

	buffer_append(out, text, size);
	escape(out, start, escaping);
}

void spelling_append_inside(struct buffer *out, const char *marker, const char *prefix)
{
	if (text_starts_with(marker, prefix) && text_ends_with(marker, "]"))
		append_part(out, marker + strlen(prefix), strlen(marker) - strlen(prefix) - 1,
			    ESCAPE_TERMINAL);
}

void spelling_append_root(struct buffer *out, const struct profile *profile,
			  const struct sample *sample, const struct spelling *spelling)
{
	const struct labels *labels = profile_labels(profile, sample->labels);
	enum label by = group_label(spelling->by) ? spelling->by - GROUP_LABEL : LABEL_COMM;
	const struct label_spec *spec = &label_specs[by];

	if (by != LABEL_COMM && !spec->is_number) {
		const char *value = profile_string(profile, labels_get(labels, by));

		if (value[strspn(value, " ")])
			append_part(out, value, label_shown_size(by, value), spelling->escaping);
		else
			buffer_append_string(out, *value ? "?" : SPELLING_NONE);
	} else if (labels->of[LABEL_PID] || labels->of[LABEL_COMM]) {
		spelling_append_name(out, profile_string(profile, labels->of[LABEL_COMM]),
				     spelling->escaping);
		if (spec->is_number && labels_number(labels, by))
			buffer_printf(out, "-%u", labels->of[by]);
	} else if (spelling->by != GROUP_DEFAULT || !stands_alone(profile, sample)) {
		buffer_append_string(out, SPELLING_NONE);
	}
}
