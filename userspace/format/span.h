/* A run of text that does not end in NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
	const char *data;
	size_t size;
};

static inline struct span span_between(const char *start, const char *end)
{
	return (struct span){ start, end - start };
}

static inline const char *span_end(struct span span)
{
	return span.size ? span.data + span.size : span.data;
}

struct span span_of(const char *text);

bool span_equals(struct span a, struct span b);
bool span_starts_with(struct span span, const char *prefix);
bool span_ends_with(struct span span, const char *suffix);
bool span_contains(struct span span, const char *part);

/* These remove something from one end, if it is there, and tell whether it was. */
bool span_drop_prefix(struct span *span, const char *prefix);
bool span_drop_suffix(struct span *span, const char *suffix);

/* These remove from one end, and return, all the characters that are in `set`. */
struct span span_take_first(struct span *span, const char *set);
struct span span_take_last(struct span *span, const char *set);

/* Removes and returns what stands before the first `separator`, which goes too; else all. */
struct span span_split(struct span *span, char separator);

#define SPAN_BLANKS " \t\r"
#define SPAN_DIGITS "0123456789"
#define SPAN_HEX_DIGITS SPAN_DIGITS "abcdef"

struct span span_trim(struct span span);

/* The value of decimal digits, or UINT64_MAX if it is that or more. */
uint64_t span_number(struct span digits);
