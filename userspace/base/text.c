#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/reader.h"

size_t text_decode(const char *text, size_t size, uint32_t *character)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length;
	uint32_t value;

	if (!size)
		return 0;
	if (bytes[0] < 0x80) {
		*character = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	if (length > size)
		return 0;
	value = bytes[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

bool text_is_control(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
	       (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

size_t text_make_printable(char *text, size_t size)
{
	size_t out = 0;

	for (size_t in = 0; in < size;) {
		uint32_t character = 0;
		size_t length = text_decode(text + in, size - in, &character);

		if (!length || text_is_control(character)) {
			text[out++] = '?';
			in += MAX(length, 1);
			continue;
		}
		while (length--)
			text[out++] = text[in++];
	}
	return out;
}

void text_mend_utf8(char *text, size_t size)
{
	for (size_t in = 0, length; in < size; in += MAX(length, 1)) {
		uint32_t character;

		length = text_decode(text + in, size - in, &character);
		if (!length)
			text[in] = '?';
	}
}

int text_format(char *out, size_t size, const char *format, ...)
{
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(out, size, format, args);
	va_end(args);
	return length < 0 || (size_t)length >= size ? -ENAMETOOLONG : 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), suffix_size = strlen(suffix);

	return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

void text_append_characters(struct buffer *out, const void *data, size_t size, size_t width)
{
	static iconv_t to_utf8;
	struct reader characters = reader_of(data, size);

	to_utf8 = to_utf8 && to_utf8 != (iconv_t)-1 ? to_utf8 : iconv_open("UTF-8", "WCHAR_T");
	while (width && reader_left(&characters) >= width) {
		uint32_t character = reader_uint(&characters, width);
		char bytes[4], *in = (char *)&character, *end = bytes;
		size_t in_left = sizeof(character), room = sizeof(bytes);

		if (width == 2 && character >> 10 == 0xd800 >> 10 &&
		    reader_left(&characters) >= 2) {
			struct reader rest = characters;
			uint32_t low = reader_u16(&rest) - 0xdc00;

			if (low < 0x400) {
				character = 0x10000 + ((character - 0xd800) << 10) + low;
				characters = rest;
			}
		}
		if (character && character < 0x80)
			*end++ = (char)character;
		else if (!character || iconv(to_utf8, &in, &in_left, &end, &room))
			*end++ = '?';
		buffer_append(out, bytes, end - bytes);
	}
}
