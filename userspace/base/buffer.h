/*
 * A growable run of bytes. A zeroed one is empty. A failed allocation sets `error` and makes
 * later appends do nothing, so a writer checks once, at its end.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct buffer {
	char *data; /* followed by a NUL; NULL until the first append */
	size_t size, capacity;
	int error;
};

void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_byte(struct buffer *buffer, unsigned char byte);
void buffer_append_string(struct buffer *buffer, const char *string);
void buffer_append_uleb(struct buffer *buffer, uint64_t value); /* as reader_uleb() reads it */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* Room for `size` more bytes, or NULL. Say how many were filled with buffer_resize(). */
char *buffer_reserve(struct buffer *buffer, size_t size);

/* Sets the size, within what was appended or reserved. */
void buffer_resize(struct buffer *buffer, size_t size);

void buffer_free(struct buffer *buffer);
