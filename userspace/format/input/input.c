#include "format/input/input.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "format/input/other_kinds.h"
#include "format/input/text_reader.h"
#include "format/pprof/gzip.h"
#include "format/pprof/pprof.h"
#include "format/read_error.h"

#define MAX_FILE_GIB 1
#define MAX_FILE_SIZE (MAX_FILE_GIB * GIB)

static int refuse_binary(struct text_reader *reader, const char *nul)
{
	if (span_starts_with(reader->rest, "\xff\xfe") ||
	    span_starts_with(reader->rest, "\xfe\xff"))
		return log_error(-EINVAL, "%s is UTF-16; save it as UTF-8", reader->name);
	for (; reader->rest.data <= nul; reader->line++)
		span_split(&reader->rest, reader->line_end);
	return text_reader_fail(reader, "a NUL byte; " TEXT_KINDS_READ);
}

static int read_lines(struct text_reader *reader)
{
	bool is_bpftrace = bpftrace_recognize(reader);

	if (!is_bpftrace && perf_recognize(reader))
		return perf_read(reader);
	if (reader->sample_type)
		return log_error(
			-EINVAL,
			"%s has no sample types, as only pprof files and the text of perf script do: leave out --sample-type",
			reader->name);
	return is_bpftrace ? bpftrace_read(reader) : folded_read(reader);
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
		.sample_type = options->sample_type,
	};
	int err;

	if (nul)
		return refuse_binary(&reader, nul);
	reader.profile = profile_new(options->mode);
	if (!reader.profile)
		return read_error_log(-ENOMEM, name);
	err = read_lines(&reader);
	text_reader_free(&reader);
	if (err)
		profile_free(reader.profile);
	else
		*profile = reader.profile;
	return err;
}

static int refuse_packed(int err, const char *name)
{
	if (err == -EFBIG)
		return log_error(
			err,
			"%s unpacks past the limit of %llu MiB plus %d times its size, or %llu MiB; if it is a real profile, gunzip it first",
			name, GZIP_ALLOWANCE / MIB, GZIP_MAX_RATIO, GZIP_MAX_SIZE / MIB);
	if (err == -ENOMEM)
		return read_error_log(err, name);
	return log_error(err, "%s: the gzip data is damaged or cut short; copy the file again",
			 name);
}

static struct pprof_wish wish_of(const struct input_options *options)
{
	return (struct pprof_wish){ options->sample_type, options->like };
}

/* The first member tells what the file is. pprof_read() knows what to keep of a damaged rest. */
static int read_packed(struct span file, const char *name, const struct input_options *options,
		       struct profile **profile)
{
	struct reader in = reader_of(file.data, file.size);
	struct gzip_totals totals = { 0 };
	struct buffer text = { 0 };
	int err = gzip_unpack(&in, &totals, &text);

	if (!err && other_kinds_refuse((struct span){ text.data, text.size }, name)) {
		buffer_free(&text);
		return -EINVAL;
	}
	if (!err && pprof_recognize(text.data, text.size)) {
		buffer_free(&text);
		return pprof_read_type(file.data, file.size, name, wish_of(options), profile);
	}
	while (!err && reader_left(&in))
		err = gzip_unpack(&in, &totals, &text);
	if (err)
		refuse_packed(err, name);
	else
		err = read_text((struct span){ text.data ?: "", text.size }, name, options,
				profile);
	buffer_free(&text);
	return err;
}

int input_parse(const void *data, size_t size, const char *name,
		const struct input_options *options, struct profile **profile)
{
	struct span file = { data, size };

	*profile = NULL;
	if (gzip_recognize(data, size))
		return read_packed(file, name, options, profile);
	if (other_kinds_refuse(file, name))
		return -EINVAL;
	if (pprof_recognize(data, size))
		return pprof_read_type(data, size, name, wish_of(options), profile);
	return read_text(file, name, options, profile);
}

/* Folded and bpftrace text, which the result may be written as, do not name their unit. */
static void tell_unit(const struct profile *profile, const char *name)
{
	const struct unit *unit = &profile_info(profile)->unit;

	if (unit->decimals)
		log_info("%s has fractions: except in folded text and in tables, its counts are %s",
			 name, unit_words(unit, "samples").text);
	else if (*unit->type && profile_info(profile)->period)
		log_info("the counts of %s are %s, and not samples", name,
			 unit_words(unit, "").text);
}

/* A perf.data file is often so large, and to split it would not help. */
static void refuse_large(int fd, const char *name)
{
	char head[OTHER_KINDS_HEAD_SIZE];
	ssize_t size = pread(fd, head, sizeof(head), 0);

	if (size <= 0 || !other_kinds_refuse((struct span){ head, size }, name))
		log_error(-EFBIG, "%s is larger than the limit of %d GiB; split it", name,
			  MAX_FILE_GIB);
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
		refuse_large(fd, name);
	else if (err)
		read_error_log(err, name);
	else
		err = input_parse(file.data, file.size, name, options, profile);
	if (!err)
		tell_unit(*profile, name);
	buffer_free(&file);
	return err;
}
