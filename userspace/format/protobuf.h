/* The wire format of Protocol Buffers. A failure stays in the buffer or in the reader. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

enum protobuf_type {
	PROTOBUF_VARINT = 0,
	PROTOBUF_FIXED64 = 1,
	PROTOBUF_BYTES = 2,
	PROTOBUF_FIXED32 = 5,
};

struct protobuf_field {
	uint64_t number;
	enum protobuf_type type;
	uint64_t value; /* of a varint; else 0 */
	struct reader bytes; /* the content; of a varint its own bytes, like a packed list of one */
};

void protobuf_put_varint(struct buffer *out, uint64_t value);

/* Writes nothing for 0, which is every field's default. */
void protobuf_put_number(struct buffer *out, unsigned int field, uint64_t value);

void protobuf_put_bytes(struct buffer *out, unsigned int field, const void *data, size_t size);

/* Writes `message` as a field, and empties it for the next. */
void protobuf_put_message(struct buffer *out, unsigned int field, struct buffer *message);

/* reader_uleb(), with a short way for the one or two bytes that nearly all ids take. */
static inline uint64_t protobuf_varint(struct reader *in)
{
	const uint8_t *bytes;

	if (reader_left(in) < 2)
		return reader_uleb(in);
	bytes = in->data + in->position;
	if (bytes[0] & bytes[1] & 0x80)
		return reader_uleb(in);
	in->position += 1 + (bytes[0] >> 7);
	return bytes[0] < 0x80 ? bytes[0] : (bytes[0] & 0x7fU) | (unsigned int)bytes[1] << 7;
}

/* False at the end, and when the message is malformed, which sets `failed`. */
bool protobuf_next(struct reader *in, struct protobuf_field *field);

/* Fills `values` by field number with a message's varints, or 0. False if it is malformed. */
bool protobuf_numbers(struct reader message, uint64_t *values, size_t count);
