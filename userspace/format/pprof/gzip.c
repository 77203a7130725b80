#include "format/pprof/gzip.h"

#include <errno.h>
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16) /* zlib's way to ask for the gzip wrapping */
#define MEMORY_LEVEL 8
#define STEP (64 * KIB)
/* A code table takes some dozens of bytes, which a smaller part does not win back. */
#define SMALLEST_BLOCK 256

struct gzip_writer {
	z_stream stream;
	FILE *out;
	size_t in_block;
	int error;
	unsigned char chunk[STEP];
};

bool gzip_recognize(const void *data, size_t size)
{
	return size >= 2 && !memcmp(data, "\x1f\x8b", 2);
}

static bool is_too_large(uint64_t packed, uint64_t unpacked)
{
	return unpacked > MIN(GZIP_ALLOWANCE + packed * GZIP_MAX_RATIO, GZIP_MAX_SIZE);
}

static int inflate_member(z_stream *stream, const struct gzip_totals *totals, struct buffer *out)
{
	for (;;) {
		int status;

		stream->next_out = (unsigned char *)buffer_reserve(out, STEP);
		stream->avail_out = STEP;
		if (!stream->next_out)
			return out->error;
		status = inflate(stream, Z_NO_FLUSH);
		buffer_resize(out, out->size + STEP - stream->avail_out);
		if (is_too_large(totals->packed + stream->total_in,
				 totals->unpacked + stream->total_out))
			return -EFBIG;
		switch (status) {
		case Z_OK:
			break;
		case Z_STREAM_END:
			return 0;
		case Z_BUF_ERROR:
			return -ENODATA;
		case Z_MEM_ERROR:
			return -ENOMEM;
		default:
			return -EBADMSG;
		}
	}
}

int gzip_unpack(struct reader *in, struct gzip_totals *totals, struct buffer *out)
{
	z_stream stream = { .avail_in = MIN(reader_left(in), UINT_MAX) };
	int err;

	if (!stream.avail_in)
		return -ENODATA;
	stream.next_in = in->data + in->position;
	if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
		return -ENOMEM;
	err = inflate_member(&stream, totals, out);
	if (!err) {
		in->position += stream.total_in;
		totals->packed += stream.total_in;
		totals->unpacked += stream.total_out;
	}
	inflateEnd(&stream);
	return err;
}

int gzip_pack(const struct buffer *in, struct buffer *out)
{
	z_stream stream = { .next_in = (const unsigned char *)in->data, .avail_in = in->size };
	int status;

	if (in->error || in->size > GZIP_MAX_SIZE)
		return in->error ?: -EFBIG;
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	stream.avail_out = deflateBound(&stream, in->size);
	stream.next_out = (unsigned char *)buffer_reserve(out, stream.avail_out);
	status = deflate(&stream, Z_FINISH);
	if (status == Z_STREAM_END)
		buffer_resize(out, out->size + stream.total_out);
	deflateEnd(&stream);
	return status == Z_STREAM_END ? 0 : -ENOMEM;
}

struct gzip_writer *gzip_writer_open(FILE *out, int level)
{
	struct gzip_writer *writer = calloc(1, sizeof(*writer));

	if (!writer || deflateInit2(&writer->stream, level, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
				    Z_DEFAULT_STRATEGY) != Z_OK) {
		free(writer);
		return NULL;
	}
	writer->out = out;
	return writer;
}

static void pack(struct gzip_writer *writer, const void *data, unsigned int size, int flush)
{
	z_stream *stream = &writer->stream;

	stream->next_in = data;
	stream->avail_in = size;
	for (stream->avail_out = 0; !writer->error && !stream->avail_out;) {
		size_t packed;

		stream->next_out = writer->chunk;
		stream->avail_out = sizeof(writer->chunk);
		if (deflate(stream, flush) == Z_STREAM_ERROR)
			writer->error = -EINVAL;
		packed = sizeof(writer->chunk) - stream->avail_out;
		errno = 0;
		if (fwrite(writer->chunk, 1, packed, writer->out) != packed)
			writer->error = errno ? -errno : -EIO;
	}
}

void gzip_writer_add(struct gzip_writer *writer, struct buffer *part)
{
	bool ends_block = writer->in_block + part->size >= SMALLEST_BLOCK;

	if (!writer->error)
		writer->error = part->size > UINT_MAX ? -EFBIG : part->error;
	if (part->size)
		pack(writer, part->data, part->size, ends_block ? Z_BLOCK : Z_NO_FLUSH);
	writer->in_block = ends_block ? 0 : writer->in_block + part->size;
	buffer_resize(part, 0);
}

int gzip_writer_close(struct gzip_writer *writer, uint64_t *unpacked)
{
	int err;

	pack(writer, NULL, 0, Z_FINISH);
	err = writer->error;
	*unpacked = writer->stream.total_in;
	deflateEnd(&writer->stream);
	free(writer);
	return err;
}
