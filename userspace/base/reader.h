/*
 * The one way to read foreign bytes. A read past the end sets `failed` and gives 0, as does every
 * read after it, so a parser checks once per record. Numbers are little-endian.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct reader {
	const uint8_t *data;
	size_t size, position;
	bool failed;
};

static inline struct reader reader_of(const void *data, size_t size)
{
	return (struct reader){ .data = data, .size = size };
}

static inline size_t reader_left(const struct reader *reader)
{
	return reader->failed ? 0 : reader->size - reader->position;
}

static inline void reader_seek(struct reader *reader, uint64_t position)
{
	if (position > reader->size)
		reader->failed = true;
	else
		reader->position = position;
}

/* The next `size` bytes, or NULL. */
static inline const void *reader_bytes(struct reader *reader, uint64_t size)
{
	if (reader->failed || !reader->data || size > reader->size - reader->position) {
		reader->failed = true;
		return NULL;
	}
	reader->position += size;
	return reader->data + reader->position - size;
}

/* A reader of the next `size` bytes alone. */
static inline struct reader reader_slice(struct reader *reader, uint64_t size)
{
	const void *data = reader_bytes(reader, size);

	return (struct reader){ .data = data, .size = data ? size : 0, .failed = !data };
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t reader_uint(struct reader *reader, size_t size)
{
	const void *data = reader_bytes(reader, size);
	uint64_t value = 0;

	if (data && size <= sizeof(value))
		memcpy(&value, data, size);
	return value;
}

#define reader_u8(reader) ((uint8_t)reader_uint(reader, 1))
#define reader_u16(reader) ((uint16_t)reader_uint(reader, 2))
#define reader_u32(reader) ((uint32_t)reader_uint(reader, 4))
#define reader_u64(reader) reader_uint(reader, 8)

/* LEB128, which protobuf calls a varint. */
static inline uint64_t reader_leb(struct reader *reader, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = reader_u8(reader);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= ~0ULL << (shift + 7);
		return reader->failed ? 0 : value;
	}
	reader->failed = true;
	return 0;
}

#define reader_uleb(reader) reader_leb(reader, false)
#define reader_sleb(reader) ((int64_t)reader_leb(reader, true))

/* A string that ends in NUL, or "". */
static inline const char *reader_string(struct reader *reader)
{
	size_t left = reader_left(reader);
	size_t size = left ? strnlen((const char *)reader->data + reader->position, left) : 0;
	const char *string = reader_bytes(reader, size + 1);

	return string ? string : "";
}
