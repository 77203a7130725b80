#include "format/protobuf.h"

#define MAX_VARINT 10
#define TYPE_BITS 3

void protobuf_put_varint(struct buffer *out, uint64_t value)
{
	unsigned char *room = (unsigned char *)buffer_reserve(out, MAX_VARINT);
	size_t size = 0;

	if (!room)
		return;
	for (; value >= 0x80; value >>= 7)
		room[size++] = (unsigned char)(value | 0x80);
	room[size++] = (unsigned char)value;
	buffer_resize(out, out->size + size);
}

void protobuf_put_number(struct buffer *out, unsigned int field, uint64_t value)
{
	if (!value)
		return;
	protobuf_put_varint(out, field << TYPE_BITS | PROTOBUF_VARINT);
	protobuf_put_varint(out, value);
}

void protobuf_put_bytes(struct buffer *out, unsigned int field, const void *data, size_t size)
{
	protobuf_put_varint(out, field << TYPE_BITS | PROTOBUF_BYTES);
	protobuf_put_varint(out, size);
	buffer_append(out, data, size);
}

void protobuf_put_message(struct buffer *out, unsigned int field, struct buffer *message)
{
	if (message->error)
		out->error = message->error;
	protobuf_put_bytes(out, field, message->data, message->size);
	buffer_resize(message, 0);
}

bool protobuf_next(struct reader *in, struct protobuf_field *field)
{
	uint64_t key;
	size_t start;

	if (!reader_left(in))
		return false;
	key = protobuf_varint(in);
	start = in->position;
	field->number = key >> TYPE_BITS;
	field->type = key & ((1 << TYPE_BITS) - 1);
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

bool protobuf_numbers(struct reader message, uint64_t *values, size_t count)
{
	struct protobuf_field field;

	memset(values, 0, count * sizeof(*values));
	while (protobuf_next(&message, &field))
		if (field.number < count)
			values[field.number] = field.value;
	return !message.failed;
}
