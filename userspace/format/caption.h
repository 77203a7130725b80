/* Words and numbers that tables and pages show above and beside the data. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* Samples as they are; microseconds as "12.345ms", one unit for all so that columns sort. */
void caption_append_value(struct buffer *out, enum profile_mode mode, uint64_t value);

/* The same for a value that may have been scaled to keep its decimals. */
void caption_append_scaled(struct buffer *out, enum profile_mode mode, uint64_t value,
			   unsigned int decimals);

/* "2026-12-25 14:05:00 to 14:15:00 CET", or nothing if the profile does not say. */
void caption_append_time(struct buffer *out, const struct profile_info *info);

/* " on db1, " and that time. */
void caption_append_place(struct buffer *out, const struct profile *profile);

/*
 * "1204 samples on db1, 2026-12-25 14:05:00 to 14:15:00 CET", safe for a terminal. A diff gets a
 * line for each side; otherwise `before` is NULL.
 */
void caption_append(struct buffer *out, const struct profile *before, const struct profile *after,
		    bool of_stalls);

/* Three digits and a unit: "340 ms", "1.25 s". */
void caption_append_duration(struct buffer *out, uint64_t microseconds);
