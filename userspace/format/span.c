#include "format/span.h"

#include <string.h>

struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

bool span_equals(struct span a, struct span b)
{
	return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

bool span_starts_with(struct span span, const char *prefix)
{
	size_t size = strlen(prefix);

	return span.size >= size && memcmp(span.data, prefix, size) == 0;
}

bool span_ends_with(struct span span, const char *suffix)
{
	size_t size = strlen(suffix);

	return span.size >= size && memcmp(span_end(span) - size, suffix, size) == 0;
}

bool span_contains(struct span span, const char *part)
{
	return memmem(span.data, span.size, part, strlen(part)) != NULL;
}

bool span_drop_prefix(struct span *span, const char *prefix)
{
	if (!span_starts_with(*span, prefix))
		return false;
	*span = span_between(span->data + strlen(prefix), span_end(*span));
	return true;
}

bool span_drop_suffix(struct span *span, const char *suffix)
{
	if (!span_ends_with(*span, suffix))
		return false;
	span->size -= strlen(suffix);
	return true;
}

static bool is_in(const char *set, char character)
{
	while (*set && *set != character)
		set++;
	return *set;
}

struct span span_take_first(struct span *span, const char *set)
{
	const char *start = span->data;

	for (; span->size && is_in(set, *span->data); span->size--)
		span->data++;
	return span_between(start, span->data);
}

struct span span_take_last(struct span *span, const char *set)
{
	const char *end = span_end(*span);

	while (span->size && is_in(set, span->data[span->size - 1]))
		span->size--;
	return span_between(span_end(*span), end);
}

struct span span_split(struct span *span, char separator)
{
	const char *end = span_end(*span);
	const char *found = memchr(span->data, separator, span->size);
	struct span head = span_between(span->data, found ? found : end);

	*span = span_between(found ? found + 1 : end, end);
	return head;
}

struct span span_trim(struct span span)
{
	span_take_first(&span, SPAN_BLANKS);
	span_take_last(&span, SPAN_BLANKS);
	return span;
}

uint64_t span_number(struct span digits)
{
	uint64_t value = 0;

	for (size_t i = 0; i < digits.size; i++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, digits.data[i] - '0', &value))
			return UINT64_MAX;
	return value;
}
