#include "format/pprof/protobuf.h"

#define MAX_VARINT 10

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
	protobuf_put_varint(out, field << PROTOBUF_TYPE_BITS | PROTOBUF_VARINT);
	protobuf_put_varint(out, value);
}

void protobuf_put_bytes(struct buffer *out, unsigned int field, const void *data, size_t size)
{
	protobuf_put_varint(out, field << PROTOBUF_TYPE_BITS | PROTOBUF_BYTES);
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

bool protobuf_numbers(struct reader message, uint64_t *values, size_t count)
{
	struct protobuf_field field;

	memset(values, 0, count * sizeof(*values));
	while (protobuf_next(&message, &field))
		if (field.number < count)
			values[field.number] = field.value;
	return !message.failed;
}
