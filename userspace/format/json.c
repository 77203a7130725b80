#include "format/json.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

static void append_quoted(struct buffer *out, const char *text)
{
	buffer_append_byte(out, '"');
	for (size_t left = strlen(text), size; left; text += size, left -= size) {
		uint32_t character = 0;

		size = text_decode(text, left, &character);
		if (!size) {
			buffer_append_byte(out, '?');
			size = 1;
		} else if (text_is_control(character) || strchr("\"\\<>&", *text)) {
			buffer_printf(out, "\\u%04x", character);
		} else {
			buffer_append(out, text, size);
		}
	}
	buffer_append_byte(out, '"');
}

static void begin_value(struct buffer *out, const char *key)
{
	if (out->size && !strchr("{[,:\n", out->data[out->size - 1]))
		buffer_append_byte(out, ',');
	if (key)
		buffer_printf(out, "\"%s\":", key);
}

void json_open(struct buffer *out, const char *key, char bracket)
{
	begin_value(out, key);
	buffer_append_byte(out, bracket);
}

void json_close(struct buffer *out, char bracket)
{
	buffer_append_byte(out, bracket);
}

void json_string(struct buffer *out, const char *key, const char *text)
{
	begin_value(out, key);
	if (text)
		append_quoted(out, text);
	else
		buffer_append_string(out, "null");
}

void json_take_string(struct buffer *out, const char *key, struct buffer *text)
{
	json_string(out, key, text->data ?: "");
	out->error = out->error ?: text->error;
	buffer_free(text);
}

void json_integer(struct buffer *out, const char *key, uint64_t value)
{
	begin_value(out, key);
	buffer_printf(out, "%" PRIu64, value);
}

void json_real(struct buffer *out, const char *key, double value)
{
	begin_value(out, key);
	buffer_printf(out, "%.6g", value);
}

void json_bool(struct buffer *out, const char *key, bool value)
{
	begin_value(out, key);
	buffer_append_string(out, value ? "true" : "false");
}

static void append_time(struct buffer *out, const char *key, uint64_t time)
{
	json_integer(out, key, time / SECOND);
	if (time % SECOND >= MILLISECOND)
		buffer_printf(out, ".%03llu", time % SECOND / MILLISECOND);
}

void json_period(struct buffer *out, uint64_t start, uint64_t end)
{
	append_time(out, "start", start);
	append_time(out, "end", end);
}

static void append_filters(struct buffer *out, const struct filter *filter)
{
	for (enum label label = 0; label < LABEL_PUBLIC_COUNT; label++) {
		const struct label_filter *wanted = &filter->by[label];

		if (wanted->text)
			json_string(out, label_option(label), wanted->text);
		if (!wanted->count)
			continue;
		json_open(out, label_option(label), '[');
		for (size_t i = 0; i < wanted->count; i++)
			json_integer(out, NULL, wanted->numbers[i]);
		json_close(out, ']');
	}
	for (enum filter_pattern which = 0; which < FILTER_PATTERNS; which++)
		if (filter->pattern_texts[which])
			json_string(out, filter_pattern_option(which),
				    filter->pattern_texts[which]);
	if (filter->stalls)
		json_bool(out, "stalls", true);
}

void json_open_answer(struct buffer *out, const char *kind, enum profile_mode mode,
		      const struct format_options *options)
{
	json_open(out, NULL, '{');
	json_string(out, "kind", kind);
	json_string(out, "mode", profile_mode_name(mode));
	json_string(out, "by", group_name(options->by));
	json_open(out, "filters", '{');
	if (options->filter)
		append_filters(out, options->filter);
	json_close(out, '}');
}
