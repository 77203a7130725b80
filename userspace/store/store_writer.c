#include "store/store_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "format/pprof/pprof_encoder.h"
#include "store/reading.h"
#include "store/store_dir.h"

#define SEGMENT_PERMISSIONS 0640

/* Retention deletes whole segments, so none takes more than this part of a bound. */
#define RETENTION_STEPS 4

/* A query unpacks a segment from its start. This also keeps it within GZIP_ALLOWANCE. */
#define MAX_UNPACKED (48 * MIB)

/* The dictionary is all that the writer remembers: this many entries take 4 MiB. */
#define MAX_DICTIONARY 160000

/* After an interval, the keeper gets half its length, and at most this. */
#define MAX_PATIENCE (2 * SECOND)

struct store_writer {
	char *path;
	struct store_dir dir;
	struct retention retention;
	uint64_t unstored; /* intervals since the last that was stored */
	struct keeper *keeper;

	/* The segment being written, or the last one. */
	struct segment segment;
	int fd;
	struct pprof_encoder encoder;
	uint64_t period, last_middle;
};

static bool is_disk_full(int err)
{
	return err == -ENOSPC || err == -EDQUOT;
}

static int log_open_error(const struct store_writer_config *config, int err)
{
	if (err == -EBUSY)
		return log_error(
			err,
			"another cprof is already writing %s profiles to %s: stop it, or give another --store",
			profile_mode_name(config->mode), config->dir);
	return log_error(err, "cannot write a history in %s: %s; give --store a writable folder",
			 config->dir, strerror(-err));
}

int store_writer_open(const struct store_writer_config *config, struct store_writer **result)
{
	struct store_writer *writer = malloc(sizeof(*writer));
	int err;

	if (!writer)
		return log_open_error(config, -ENOMEM);
	*writer = (struct store_writer){
		.path = strdup(config->dir),
		.dir = { -1, -1 },
		.retention = { .bounds = config->retain, .opened = retention_now() },
		.segment.mode = config->mode,
		.fd = -1,
	};
	writer->keeper = keeper_new(writer->path, config->mode, &writer->retention);
	err = writer->path && writer->keeper ?
		      store_dir_claim(&writer->dir, writer->path, config->mode) :
		      -ENOMEM;
	if (!err && faccessat(writer->dir.fd, ".", W_OK, AT_EACCESS))
		err = -errno;
	if (err && !is_disk_full(err)) {
		store_writer_close(writer);
		return log_open_error(config, err);
	}
	if (!err)
		keeper_look(writer->keeper, writer->dir.fd);
	*result = writer;
	return 0;
}

static void end_segment(struct store_writer *writer)
{
	file_close(&writer->fd);
	pprof_encoder_free(&writer->encoder);
}

static bool segment_takes(const struct store_writer *writer, const struct profile_info *info)
{
	const struct retention_bounds *bounds = &writer->retention.bounds;
	const struct segment *segment = &writer->segment;
	uint64_t middle = reading_middle(info);
	struct stat status;

	if (writer->fd < 0 || fstat(writer->fd, &status) || !status.st_nlink ||
	    (uint64_t)status.st_size != segment->size)
		return false;
	if (bounds->size && segment->size >= bounds->size / RETENTION_STEPS)
		return false;
	if (bounds->age && middle - writer->encoder.start >= bounds->age / RETENTION_STEPS)
		return false;
	return middle >= writer->last_middle && middle < segment_time_limit(segment) &&
	       info->period == writer->period && writer->encoder.unpacked < MAX_UNPACKED &&
	       writer->encoder.dictionary.ids.count < MAX_DICTIONARY;
}

/* The uptime is reckoned back from now, not from the wall clock, which may just have stepped. */
static struct moment moment_of(const struct store_writer *writer, const struct profile_info *info)
{
	uint64_t middle = reading_middle(info), ago = info->duration / 2 + middle % SECOND;
	uint64_t uptime = retention_now().uptime;

	return (struct moment){ .wall = middle - middle % SECOND,
				.uptime = uptime - MIN(uptime, ago),
				.boot = writer->retention.opened.boot };
}

static int start_segment(struct store_writer *writer, const struct profile_info *info)
{
	struct segment *segment = &writer->segment;
	struct segment_list list = { 0 };
	int err = segment_list_read_all(writer->dir.fd, segment->mode, &list);

	/* A segment that came to nothing gives its number back: a gap means a deleted segment. */
	segment->sequence += segment->size || !segment->sequence;
	array_for_each(other, &list.segments)
		segment->sequence = MAX(segment->sequence, other->sequence + 1);
	array_free(&list.segments);
	segment->start = moment_of(writer, info);
	segment->size = 0;
	err = err ?: segment_make_name(segment);
	writer->fd = err ?: store_dir_create(&writer->dir, segment->name, SEGMENT_PERMISSIONS);
	if (writer->fd < 0)
		return writer->fd;
	segment_mark_growing(writer->fd);
	if (!writer->retention.first_sequence)
		writer->retention.first_sequence = segment->sequence;
	writer->encoder.is_segment = true;
	writer->period = info->period;
	return 0;
}

static int64_t write_interval(struct store_writer *writer, const struct profile *interval)
{
	struct buffer member = { 0 };
	size_t count, size;
	const struct sample *samples = profile_samples(interval, &count);
	int err = pprof_encoder_pack(&writer->encoder, &member, interval, samples, count) ?:
			  file_write_all(writer->fd, member.data, member.size);

	size = member.size;
	buffer_free(&member);
	if (!err && fdatasync(writer->fd))
		err = -errno;
	/* Some file systems can't sync a folder. */
	if (!err && !writer->segment.size && fsync(writer->dir.fd) && errno != EINVAL)
		err = -errno;
	return err ?: (int64_t)size;
}

/* Takes back a failed write. The dictionary now holds what the file lacks, so the segment ends. */
static void abandon_segment(struct store_writer *writer)
{
	if (writer->segment.size)
		(void)!ftruncate(writer->fd, (off_t)writer->segment.size);
	else
		(void)unlinkat(writer->dir.fd, writer->segment.name, 0);
	end_segment(writer);
}

static int64_t store_interval(struct store_writer *writer, const struct profile *interval)
{
	const struct profile_info *info = profile_info(interval);
	int64_t result;

	if (info->mode != writer->segment.mode)
		return -EINVAL;
	if (!segment_takes(writer, info)) {
		end_segment(writer);
		result = store_dir_claim(&writer->dir, writer->path, info->mode) ?:
				 start_segment(writer, info);
		if (result)
			return result;
	}
	result = write_interval(writer, interval);
	if (result < 0) {
		abandon_segment(writer);
		return result;
	}
	writer->segment.size += result;
	writer->last_middle = reading_middle(info);
	return result;
}

int64_t store_writer_append(struct store_writer *writer, const struct profile *interval)
{
	int64_t result = store_interval(writer, interval);

	if (result < 0 && !writer->unstored)
		log_warning("cannot store in %s: %s; intervals are dropped and counted until %s",
			    writer->path, strerror((int)-result),
			    is_disk_full((int)result) ? "there is room" : "that is mended");
	if (result >= 0 && writer->unstored)
		log_warning("storing in %s again; intervals dropped: %" PRIu64, writer->path,
			    writer->unstored);
	writer->unstored = result < 0 ? writer->unstored + 1 : 0;
	if (writer->dir.fd >= 0)
		keeper_work(writer->keeper, writer->dir.fd, &writer->segment,
			    MIN(profile_info(interval)->duration / 2, MAX_PATIENCE));
	return result;
}

struct store_state store_writer_state(const struct store_writer *writer)
{
	return keeper_state(writer->keeper);
}

struct store_state store_writer_close(struct store_writer *writer)
{
	struct store_state state = { 0 };

	if (!writer)
		return state;
	end_segment(writer);
	if (writer->keeper) {
		keeper_finish(writer->keeper, writer->dir.fd);
		state = keeper_state(writer->keeper);
	}
	keeper_free(writer->keeper);
	store_dir_release(&writer->dir);
	free(writer->path);
	free(writer);
	return state;
}
