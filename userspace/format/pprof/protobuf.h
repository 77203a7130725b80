/* The wire format of Protocol Buffers. A failure stays in the buffer or in the reader. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

#define PROTOBUF_TYPE_BITS 3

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

/* Writes nothing for 0, which is every field's default. */
void protobuf_put_number(struct buffer *out, unsigned int field, uint64_t value);

void protobuf_put_fixed64(struct buffer *out, unsigned int field, uint64_t value);

void protobuf_put_bytes(struct buffer *out, unsigned int field, const void *data, size_t size);

/* Strings must be UTF-8, so each invalid byte becomes '?'. */
void protobuf_put_text(struct buffer *out, unsigned int field, const char *text);

/* Writes `message` as a field, and empties it for the next. */
void protobuf_put_message(struct buffer *out, unsigned int field, struct buffer *message);

/* reader_uleb(), with a way that has no branch on the length for the three bytes that ids take. */
static inline __attribute__((always_inline)) uint64_t protobuf_varint(struct reader *in)
{
	struct reader ahead = *in;
	uint32_t word = reader_u32(&ahead), ends = ~word & 0x808080;

	if (ahead.failed || !ends)
		return reader_uleb(in);
	in->position += __builtin_ctz(ends) / 8 + 1;
	word &= ends ^ (ends - 1);
	return (word & 0x7f) | (word & 0x7f00) >> 1 | (word & 0x7f0000) >> 2;
}

/* False at the end, and when the message is malformed, which sets `failed`. */
static inline __attribute__((always_inline)) bool protobuf_next(struct reader *in,
								struct protobuf_field *field)
{
	uint64_t key;
	size_t start;

	if (!reader_left(in))
		return false;
	key = protobuf_varint(in);
	start = in->position;
	field->number = key >> PROTOBUF_TYPE_BITS;
	field->type = key & ((1 << PROTOBUF_TYPE_BITS) - 1);
	field->value = 0;
	switch (field->type) {
	case PROTOBUF_VARINT:
		field->value = protobuf_varint(in);
		field->bytes = reader_of(in->data + start, in->position - start);
		break;
	case PROTOBUF_BYTES:
		field->bytes = reader_slice(in, protobuf_varint(in));
		break;
	case PROTOBUF_FIXED64:
		field->bytes = reader_slice(in, sizeof(uint64_t));
		break;
	case PROTOBUF_FIXED32:
		field->bytes = reader_slice(in, sizeof(uint32_t));
		break;
	default:
		in->failed = true;
	}
	if (!field->number)
		in->failed = true;
	return !in->failed;
}

/* Fills `values` by field number with a message's varints, or 0. False if it is malformed. */
bool protobuf_numbers(struct reader message, uint64_t *values, size_t count);
