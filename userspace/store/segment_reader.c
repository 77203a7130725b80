#include "store/segment_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "format/pprof/gzip.h"
#include "format/read_error.h"

static int log_unreadable(int err, const char *path)
{
	if (err != -EACCES)
		return read_error_log(err, path);
	return log_error(err,
			 "cannot read %s: %s; join the group that owns it (cprof), or use sudo",
			 path, strerror(-err));
}

int segment_reader_open_dir(const char *dir)
{
	int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT)
		return log_error(
			-ENOENT,
			"there is no history in %s: start cprof.service, or record one with --store",
			dir);
	if (fd < 0 && errno == ENOTDIR)
		return log_error(-ENOTDIR,
				 "%s is no folder: give --store the one that holds the segments",
				 dir);
	return fd < 0 ? log_unreadable(-errno, dir) : fd;
}

int segment_reader_open(struct segment_reader *reader, int dir_fd, const char *dir,
			const struct segment *segment)
{
	*reader = (struct segment_reader){ .decoder = pprof_decoder_new(),
					   .segment = *segment,
					   .growing = true };
	(void)text_format(reader->path, sizeof(reader->path), "%.3900s/%s", dir,
			  segment_file_name(segment, segment_level(segment)).text);
	reader->fd = segment_open_file(dir_fd, segment, segment_level(segment));
	if (reader->fd < 0)
		return reader->fd;
	return reader->decoder ? 0 : -ENOMEM;
}

/* Reads again from the end of the last whole interval, since a failed write is taken back. */
static int refill(struct segment_reader *reader)
{
	struct stat status;
	int err = 0;

	if (fstat(reader->fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || status.st_size > (off_t)GZIP_MAX_SIZE)
		return -EFBIG;
	reader->offset += reader->rest.position;
	buffer_resize(&reader->bytes, 0);
	/* A file is marked before its first byte is written, so an empty one may yet be. */
	reader->growing = segment_is_growing(reader->fd);
	if (lseek(reader->fd, (off_t)reader->offset, SEEK_SET) < 0)
		err = -errno;
	else if (status.st_size)
		err = file_read_fd(reader->fd, GZIP_MAX_SIZE, &reader->bytes);
	reader->rest = reader_of(reader->bytes.data, reader->bytes.size);
	return err;
}

int segment_reader_next(struct segment_reader *reader)
{
	int err = pprof_decoder_load_interval(reader->decoder, &reader->rest);

	if (err == -ENODATA && (reader->growing || reader->follows))
		err = refill(reader) ?: pprof_decoder_load_interval(reader->decoder, &reader->rest);
	if (err == -ENODATA && (reader->growing || !reader_left(&reader->rest)))
		return 0;
	if (err)
		return err;
	return pprof_decoder_header(reader->decoder)->mode == reader->segment.mode ? 1 : -EBADMSG;
}

/* The intervals of a segment are in order of time. */
int segment_reader_read(struct segment_reader *reader, struct reading *reading,
			struct damage *damage)
{
	int err;

	*damage = (struct damage){ 0 };
	while ((err = segment_reader_next(reader)) > 0) {
		struct profile_interval interval;

		pprof_decoder_time(reader->decoder, &interval.info.start, &interval.info.duration);
		if (reading_middle(&interval.info) < reading->since)
			continue;
		if (reading_middle(&interval.info) >= reading->until)
			return 0;
		err = pprof_decoder_read(reader->decoder, reading->profile, &reading->matcher, reading->detail, &interval) ?:
			      reading->take(reading->context, &interval);
		if (err)
			return err;
	}
	if (!pprof_decoder_is_damage(err))
		return err;
	*damage = (struct damage){ err, pprof_decoder_good_size(reader->decoder) };
	return 0;
}

int segment_reader_log(const struct segment_reader *reader, int err)
{
	if (err == -EACCES)
		return log_unreadable(err, reader->path);
	if (err == -EIO)
		return log_error(
			err,
			"cannot read %s: %s; try again, and if the disk is at fault, move the file out of the history",
			reader->path, strerror(-err));
	return pprof_decoder_log_damage(reader->decoder, err, reader->path);
}

void segment_reader_close(struct segment_reader *reader)
{
	pprof_decoder_free(reader->decoder);
	reader->decoder = NULL;
	file_close(&reader->fd);
	buffer_free(&reader->bytes);
}
