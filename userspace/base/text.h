/* Text that comes from other people's programs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/macros.h"

/* Decodes the character at text. Returns its length in bytes, or 0 if it is not valid UTF-8. */
size_t text_decode(const char *text, size_t size, uint32_t *character);

/* C0, DEL, C1 and the overrides of writing direction: what a terminal may act on. */
bool text_is_control(uint32_t character);

/* Puts '?' for each control character and each invalid byte, in place. Returns the new size. */
size_t text_make_printable(char *text, size_t size);

/* Puts '?' for each invalid byte, in place. */
void text_mend_utf8(char *text, size_t size);

/* snprintf that returns 0, or -ENAMETOOLONG when the result was cut. */
int text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* What follows the last '/'. */
const char *text_basename(const char *path);

/* Appends Latin-1, UTF-16 or UTF-32, by `width`, as UTF-8. NUL and invalid characters become '?'.
 */
void text_append_characters(struct buffer *out, const void *data, size_t size, size_t width);
