#include "format/command.h"

#include <string.h>

#include "base/text.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@"

/* What a terminal could act on is written as bash's $'\xHH'. */
void command_append_option(struct buffer *out, const char *name, const char *value)
{
	buffer_printf(out, " --%s%c", name, *value == '-' ? '=' : ' ');
	if (!value[strspn(value, PLAIN)]) {
		buffer_append_string(out, value);
		return;
	}
	buffer_append_byte(out, '\'');
	for (size_t left = strlen(value), size; left; value += size, left -= size) {
		uint32_t character = 0;

		size = text_decode(value, left, &character);
		if (!size || text_is_control(character)) {
			size = 1;
			buffer_printf(out, "'$'\\x%02x''", (unsigned char)*value);
		} else if (*value == '\'') {
			buffer_append_string(out, "'\\''");
		} else {
			buffer_append(out, value, size);
		}
	}
	buffer_append_byte(out, '\'');
}

void command_append_filters(struct buffer *out, const struct filter *filter, enum label except)
{
	for (enum label label = 0; label < LABEL_PUBLIC_COUNT; label++) {
		const struct label_filter *wanted = &filter->by[label];

		if (label != except && wanted->text)
			command_append_option(out, label_option(label), wanted->text);
		if (label != except && wanted->count)
			buffer_printf(out, " --%s", label_option(label));
		for (size_t i = 0; label != except && i < wanted->count; i++)
			buffer_printf(out, "%c%u", i ? ',' : ' ', wanted->numbers[i]);
	}
	for (enum filter_pattern which = 0; which < FILTER_PATTERNS; which++)
		if (filter->pattern_texts[which])
			command_append_option(out, filter_pattern_option(which),
					      filter->pattern_texts[which]);
}
