/* Writes JSON. Each call adds the comma that it needs. Inside an array, the key is NULL. */
#pragma once

#include "base/buffer.h"
#include "format/format.h"

/* `bracket` is '{' or '[', and then its partner. */
void json_open(struct buffer *out, const char *key, char bracket);
void json_close(struct buffer *out, char bracket);

/* Takes any bytes, and NULL for null. The result is safe in a terminal and in a script element. */
void json_string(struct buffer *out, const char *key, const char *text);
void json_take_string(struct buffer *out, const char *key, struct buffer *text); /* frees it */
void json_integer(struct buffer *out, const char *key, uint64_t value);
void json_real(struct buffer *out, const char *key, double value);
void json_bool(struct buffer *out, const char *key, bool value);

/* "start" and "end", in seconds since 1970. */
void json_period(struct buffer *out, uint64_t start, uint64_t end);

/* Opens the object of -f json with the kind of its rows, the mode, --by and the filters. */
void json_open_answer(struct buffer *out, const char *kind, enum profile_mode mode,
		      const struct format_options *options);
