/* gzip, one member at a time. Failures are negative errnos, and are not logged. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/reader.h"

/* A file may unpack to the allowance plus the ratio times its size, and never past the maximum. */
#define GZIP_ALLOWANCE (64 * MIB)
#define GZIP_MAX_RATIO 250
#define GZIP_MAX_SIZE GIB

/* What the members of one file have come to so far. */
struct gzip_totals {
	uint64_t packed, unpacked;
};

bool gzip_recognize(const void *data, size_t size);

/*
 * Appends the next member's content to `out`, once its checksum holds. Gives -ENODATA if it is cut
 * short, -EBADMSG if it is damaged and -EFBIG past the limits; `in` and `totals` then stay as is.
 */
int gzip_unpack(struct reader *in, struct gzip_totals *totals, struct buffer *out);

/* Appends a member. A failure of `in` is returned too. */
int gzip_pack(const struct buffer *in, struct buffer *out);

struct gzip_writer;

/* `level` is zlib's. NULL when out of memory. */
struct gzip_writer *gzip_writer_open(FILE *out, int level);

/* Packs `part` with a code of its own, and empties it. Failures, the buffer's too, are kept. */
void gzip_writer_add(struct gzip_writer *writer, struct buffer *part);

/* Ends the member, frees the writer, and returns the first failure. Sets *unpacked to its size. */
int gzip_writer_close(struct gzip_writer *writer, uint64_t *unpacked);
