#include "format/input.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/file.h"
#include "base/log.h"
#include "format/bpftrace.h"
#include "format/folded.h"
#include "format/pprof.h"

#define MAX_FILE_SIZE GIB
#define MAX_UNPACKED_TEXT_SIZE (256 * MIB)
#define HEAD_SIZE (4 * KIB)
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

/* Unpacks all members, and stops early once `out` holds more than `limit` bytes. */
static int gunzip(struct span packed, size_t limit, struct buffer *out)
{
	z_stream stream = { .next_in = (const Bytef *)packed.data, .avail_in = packed.size };
	size_t step = MIN(limit, MIB);
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);

	while (status == Z_OK && out->size <= limit &&
	       (stream.next_out = (Bytef *)buffer_reserve(out, step))) {
		stream.avail_out = step;
		status = inflate(&stream, Z_NO_FLUSH);
		buffer_resize(out, out->size + step - stream.avail_out);
		if (status == Z_STREAM_END && stream.avail_in)
			status = inflateReset(&stream);
	}
	inflateEnd(&stream);
	if (out->error || status == Z_MEM_ERROR)
		return -ENOMEM;
	if (out->size > limit)
		return -EFBIG;
	return status == Z_STREAM_END ? 0 : -EBADMSG;
}

/* Any pprof file has an empty string, or the tag of a type, a unit or a sample, near its start. */
static bool is_packed_text(struct span file)
{
	struct buffer head = { 0 };
	bool is_text;

	if (!span_starts_with(file, "\x1f\x8b"))
		return false;
	gunzip(file, HEAD_SIZE, &head);
	is_text = head.size && strcspn(head.data, "\x08\x10\x12") == head.size;
	buffer_free(&head);
	return is_text;
}

static int refuse_binary(struct text_reader *reader, const char *nul)
{
	if (span_starts_with(reader->rest, "\xff\xfe") ||
	    span_starts_with(reader->rest, "\xfe\xff"))
		return log_error(-EINVAL, "%s is UTF-16; save it as UTF-8", reader->name);
	for (; reader->rest.data <= nul; reader->line++)
		span_split(&reader->rest, reader->line_end);
	return text_reader_fail(reader,
				"a NUL byte; cprof reads pprof, folded and bpftrace text only");
}

static int read_text(struct span text, const char *name, const struct input_options *options,
		     struct profile **profile)
{
	const char *nul = memchr(text.data, '\0', text.size);
	struct text_reader reader = {
		.name = name,
		.rest = text,
		.line_end = span_contains(text, "\n") ? '\n' : '\r',
		.no_offsets = options->no_offsets,
	};
	int err;

	if (nul)
		return refuse_binary(&reader, nul);
	reader.profile = profile_new(options->mode);
	if (!reader.profile)
		return log_error(-ENOMEM, "cannot read %s: out of memory", name);
	err = bpftrace_recognize(&reader) ? bpftrace_read(&reader) : folded_read(&reader);
	array_free(&reader.stack);
	if (err)
		profile_free(reader.profile);
	else
		*profile = reader.profile;
	return err;
}

static int read_packed_text(struct span file, const char *name, const struct input_options *options,
			    struct profile **profile)
{
	struct buffer text = { 0 };
	int err = gunzip(file, MAX_UNPACKED_TEXT_SIZE, &text);

	if (err == -EFBIG)
		log_error(err, "%s unpacks to more than the limit of %llu MiB; split it", name,
			  MAX_UNPACKED_TEXT_SIZE / MIB);
	else if (err == -EBADMSG)
		log_error(err, "%s: the gzip data is damaged or cut short; copy the file again",
			  name);
	else if (err)
		log_error(err, "cannot unpack %s: %s", name, strerror(-err));
	else
		err = read_text((struct span){ text.data, text.size }, name, options, profile);
	buffer_free(&text);
	return err;
}

int input_parse(const void *data, size_t size, const char *name,
		const struct input_options *options, struct profile **profile)
{
	struct span file = { data, size };

	*profile = NULL;
	if (is_packed_text(file))
		return read_packed_text(file, name, options, profile);
	// PPROF
	return read_text(file, name, options, profile);
}

int input_read(int fd, const char *name, const struct input_options *options,
	       struct profile **profile)
{
	struct buffer file = { 0 };
	struct stat status;
	bool too_large = fstat(fd, &status) == 0 && status.st_size > (off_t)MAX_FILE_SIZE;
	int err = too_large ? -EFBIG : file_read_fd(fd, MAX_FILE_SIZE, &file);

	*profile = NULL;
	if (err == -EFBIG)
		log_error(err, "%s is larger than the limit of %llu GiB; split it", name,
			  MAX_FILE_SIZE / GIB);
	else if (err == -EISDIR)
		log_error(err, "%s is a folder; name a file, or a history with --store", name);
	else if (err)
		log_error(err, "cannot read %s: %s", name, strerror(-err));
	else
		err = input_parse(file.data, file.size, name, options, profile);
	buffer_free(&file);
	return err;
}
