#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

char *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (!buffer->error && size >= SIZE_MAX - buffer->size)
		buffer->error = -ENOMEM;
	if (!buffer->error && buffer->size + size >= buffer->capacity)
		buffer->error =
			array_grow(&buffer->data, &buffer->capacity, buffer->size + size + 1, 1);
	return buffer->error ? NULL : buffer->data + buffer->size;
}

void buffer_resize(struct buffer *buffer, size_t size)
{
	buffer->size = size;
	if (buffer->data)
		buffer->data[size] = '\0';
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	char *room = buffer_reserve(buffer, size);

	if (!room)
		return;
	if (size)
		memcpy(room, data, size);
	buffer_resize(buffer, buffer->size + size);
}

void buffer_append_byte(struct buffer *buffer, unsigned char byte)
{
	buffer_append(buffer, &byte, 1);
}

void buffer_append_string(struct buffer *buffer, const char *string)
{
	buffer_append(buffer, string, strlen(string));
}

void buffer_append_uleb(struct buffer *buffer, uint64_t value)
{
	unsigned char *room = (unsigned char *)buffer_reserve(buffer, (64 + 6) / 7);
	size_t size = 0;

	if (!room)
		return;
	for (; value >= 0x80; value >>= 7)
		room[size++] = (unsigned char)(value | 0x80);
	room[size++] = (unsigned char)value;
	buffer_resize(buffer, buffer->size + size);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	size_t wanted = 128;
	char *room;

	while ((room = buffer_reserve(buffer, wanted))) {
		va_list args;
		int length;

		va_start(args, format);
		length = vsnprintf(room, wanted + 1, format, args);
		va_end(args);
		if (length < 0) {
			buffer->error = -EINVAL;
		} else if ((size_t)length <= wanted) {
			buffer->size += length;
			return;
		}
		wanted = length;
	}
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
