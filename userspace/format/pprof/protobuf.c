#include "format/pprof/protobuf.h"

#include <endian.h>

#include "base/text.h"

void protobuf_put_number(struct buffer *out, unsigned int field, uint64_t value)
{
	if (!value)
		return;
	buffer_append_uleb(out, field << PROTOBUF_TYPE_BITS | PROTOBUF_VARINT);
	buffer_append_uleb(out, value);
}

void protobuf_put_fixed64(struct buffer *out, unsigned int field, uint64_t value)
{
	buffer_append_uleb(out, field << PROTOBUF_TYPE_BITS | PROTOBUF_FIXED64);
	buffer_append(out, &(uint64_t){ htole64(value) }, sizeof(value));
}

void protobuf_put_bytes(struct buffer *out, unsigned int field, const void *data, size_t size)
{
	buffer_append_uleb(out, field << PROTOBUF_TYPE_BITS | PROTOBUF_BYTES);
	buffer_append_uleb(out, size);
	buffer_append(out, data, size);
}

void protobuf_put_text(struct buffer *out, unsigned int field, const char *text)
{
	size_t size = strlen(text);

	protobuf_put_bytes(out, field, text, size);
	if (!out->error)
		text_mend_utf8(out->data + out->size - size, size);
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
