/*
 * Whole numbers as the letters of a JSON string, which NumberReader in page_data.js reads. Of 90
 * letters, the first 60 end a number. Each of the others is a digit to base 30, the lowest first.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

static inline void pack_letter(struct buffer *out, unsigned int digit)
{
	digit += '#';
	digit += digit >= '<';
	buffer_append_byte(out, digit + (digit >= '\\'));
}

static inline void pack_number(struct buffer *out, uint64_t number)
{
	for (; number >= 60; number /= 30)
		pack_letter(out, 60 + number % 30);
	pack_letter(out, number);
}

static inline void pack_signed(struct buffer *out, int64_t number)
{
	pack_number(out, number < 0 ? -2 * (uint64_t)number - 1 : 2 * (uint64_t)number);
}
