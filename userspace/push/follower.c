#include "push/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"
#include "format/read_error.h"

/* The segment of the position and the one after it. Either may be NULL. */
struct neighbours {
	const struct segment *own, *next;
};

static int log_no_memory(void)
{
	return log_error(-ENOMEM,
			 "out of memory: free some, or raise the limit; the position is kept");
}

/* A history that was emptied counts from 1 again, so a later time also makes a segment new. */
static struct neighbours find_neighbours(const struct segment *own, struct segment_list *list)
{
	array_for_each(segment, &list->segments) {
		size_t next = segment - list->segments.items + 1;

		if (!strcmp(segment->name, own->name))
			return (struct neighbours){ segment, next < list->segments.count ?
								     segment + 1 :
								     NULL };
	}
	array_for_each(segment, &list->segments)
		if (!*own->name || segment->sequence > own->sequence ||
		    segment->start.wall > own->start.wall)
			return (struct neighbours){ NULL, segment };
	return (struct neighbours){ 0 };
}

static void close_segment(struct follower *follower)
{
	if (follower->reader.decoder)
		segment_reader_close(&follower->reader);
	follower->loaded = 0;
	follower->is_damaged = false;
}

static void move_to(struct follower *follower, const struct segment *next)
{
	const struct position *position = follower->position;
	uint64_t last = position->segment.sequence, deleted = 0;

	/* A segment whose first write failed hands its number on. */
	if (*position->segment.name && next->sequence != last)
		deleted = !position->complete +
			  (next->sequence > last ? next->sequence - last - 1 : 0);
	if (deleted)
		log_warning("segments before %s/%s were removed before they were sent (%" PRIu64
			    " of them): if it was retention, raise --retain and --retain-size",
			    follower->dir, next->name, deleted);
	follower->deleted_segments += deleted;
	close_segment(follower);
	*follower->position = (struct position){ .segment = *next };
}

/* Reads the open segment up to the interval at the position, or to its end. */
static int read_on(struct follower *follower, bool has_ended)
{
	struct segment_reader *reader = &follower->reader;
	int result = 0;

	while (!follower->is_damaged && (result = segment_reader_next(reader)) > 0) {
		if (follower->loaded++ < follower->position->intervals)
			continue;
		result = pprof_decoder_add_samples(reader->decoder);
		if (result)
			break;
		follower->interval = pprof_decoder_take_profile(reader->decoder);
		follower->position->complete = false;
		return 0;
	}
	/* Where the writer's mark does not show, as in a copy, the rest may still come. */
	if (result == -ENODATA && !has_ended)
		result = 0;
	if (result == -ENOMEM)
		return log_no_memory();
	if (result && segment_reader_log(reader, result))
		return result;
	follower->damaged_segments += result != 0;
	follower->is_damaged |= result != 0;
	follower->position->complete =
		!reader->growing && !position_is_within_interval(follower->position);
	return 0;
}

static int open_segment(struct follower *follower, int dir_fd, const struct segment *segment)
{
	int err = segment_reader_open(&follower->reader, dir_fd, follower->dir, segment);

	follower->reader.follows = true;
	if (!err)
		return 0;
	if (err == -ENOMEM)
		log_no_memory();
	else if (err != -ENOENT)
		segment_reader_log(&follower->reader, err);
	segment_reader_close(&follower->reader);
	return err == -ENOENT ? 0 : err;
}

/* A segment has ended for certain only if it is read after a later one was seen. */
static int search(struct follower *follower, int dir_fd, struct segment_list *list)
{
	for (;;) {
		struct neighbours near = find_neighbours(&follower->position->segment, list);
		int err = 0;

		if (!follower->reader.decoder && near.own)
			err = open_segment(follower, dir_fd, near.own);
		if (!err && follower->reader.decoder)
			err = read_on(follower, near.next != NULL);
		if (err || follower->interval || !near.next)
			return err;
		follower->position->complete |= follower->reader.decoder != NULL;
		move_to(follower, near.next);
	}
}

int follower_load(struct follower *follower)
{
	struct segment_list list = { 0 };
	int dir_fd, err = 0;

	if (!follower->interval && follower->reader.decoder)
		err = read_on(follower, false);
	if (err || follower->interval)
		return err;
	dir_fd = open(follower->dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	err = dir_fd < 0 ? -errno : segment_list_read(dir_fd, follower->mode, &list);
	if (!err)
		err = search(follower, dir_fd, &list);
	else if (err == -ENOENT)
		err = 0;
	else if (err == -ENOMEM)
		log_no_memory();
	else
		read_error_log(err, follower->dir);
	/* A file with no interval yet may be replaced by another of the same name. */
	if (!follower->loaded && !follower->is_damaged)
		close_segment(follower);
	array_free(&list.segments);
	file_close(&dir_fd);
	return err;
}

void follower_advance(struct follower *follower)
{
	profile_free(follower->interval);
	follower->interval = NULL;
	*follower->position = (struct position){ .segment = follower->position->segment,
						 .intervals = follower->position->intervals + 1 };
}

void follower_free(struct follower *follower)
{
	profile_free(follower->interval);
	close_segment(follower);
}
