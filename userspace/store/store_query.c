#include "store/store_query.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "format/read_error.h"
#include "profile/matcher.h"
#include "store/segment_reader.h"

/* The intervals of a segment are in order of time. */
static int add_intervals(const struct store_query *query, struct segment_reader *reader,
			 struct matcher *matcher, struct store_result *result)
{
	int err;

	while ((err = segment_reader_next(reader)) > 0) {
		struct timeline_point point = { 0 };
		uint64_t middle, old_total = profile_total(result->profile);

		pprof_decoder_time(reader->decoder, &point.start, &point.duration);
		middle = point.start + point.duration / 2;
		if (middle < query->since)
			continue;
		if (middle >= query->until)
			break;
		err = pprof_decoder_sum(reader->decoder, result->profile, matcher);
		point.value = profile_total(result->profile) - old_total;
		err = err ?: array_push(&result->timeline, point);
		if (err)
			break;
	}
	return MIN(err, 0);
}

static int add_segment(const struct store_query *query, int dir_fd, const struct segment *segment,
		       struct matcher *matcher, struct store_result *result)
{
	struct segment_reader reader;
	int err = segment_reader_open(&reader, dir_fd, query->dir, segment) ?:
			  add_intervals(query, &reader, matcher, result);

	/* Retention may have been quicker. */
	err = err && err != -ENOENT ? segment_reader_log(&reader, err) : 0;
	segment_reader_close(&reader);
	return err;
}

static int add_segments(const struct store_query *query, int dir_fd, struct store_result *result)
{
	struct matcher matcher = { .filter = query->filter, .profile = result->profile };
	struct segment_list list = { 0 };
	int err = segment_list_read(dir_fd, query->mode, &list);

	if (err)
		read_error_log(err, query->dir);
	array_for_each(segment, &list.segments) {
		result->has_earlier |= segment->start.wall < query->since;
		if (!err && segment->start.wall < query->until &&
		    segment_time_limit(segment) > query->since)
			err = add_segment(query, dir_fd, segment, &matcher, result);
	}
	matcher_free(&matcher);
	array_free(&list.segments);
	return err;
}

static int compare_points(const void *a, const void *b)
{
	const struct timeline_point *left = a, *right = b;

	return COMPARE(left->start, right->start);
}

int store_query_run(const struct store_query *query, struct store_result *result)
{
	int dir_fd = segment_reader_open_dir(query->dir), err;

	*result = (struct store_result){ 0 };
	if (dir_fd < 0)
		return dir_fd;
	result->profile = profile_new(query->mode);
	err = result->profile ? add_segments(query, dir_fd, result) :
				read_error_log(-ENOMEM, query->dir);
	file_close(&dir_fd);
	array_sort(&result->timeline, compare_points);
	if (err)
		store_result_free(result);
	return err;
}

void store_result_free(struct store_result *result)
{
	profile_free(result->profile);
	result->profile = NULL;
	array_free(&result->timeline);
}

/* Widens the span by a segment's intervals. Returns whether it has any, or a logged error. */
static int widen_span(int dir_fd, const char *dir, const struct segment *segment, uint64_t *start,
		      uint64_t *end)
{
	struct segment_reader reader;
	int err = segment_reader_open(&reader, dir_fd, dir, segment), found = 0;

	while (err >= 0 && (err = segment_reader_next(&reader)) > 0) {
		uint64_t time, duration;

		pprof_decoder_time(reader.decoder, &time, &duration);
		*start = MIN(*start, time);
		*end = MAX(*end, time + duration);
		found = 1;
	}
	if (err && err != -ENOENT && err != -EPROTONOSUPPORT && !pprof_decoder_is_damage(err))
		found = segment_reader_log(&reader, err);
	segment_reader_close(&reader);
	return found;
}

static int compare_starts(const void *a, const void *b)
{
	const struct segment *left = a, *right = b;

	return COMPARE(left->start.wall, right->start.wall) ?:
		       COMPARE(left->sequence, right->sequence);
}

int store_query_range(const char *dir, enum profile_mode mode, uint64_t *start, uint64_t *end)
{
	int dir_fd = segment_reader_open_dir(dir), first_found, last_found = 0;
	struct segment_list list = { 0 };
	size_t first = 0, last;

	*start = NEVER;
	*end = 0;
	if (dir_fd < 0)
		return dir_fd;
	first_found = segment_list_read(dir_fd, mode, &list);
	if (first_found)
		read_error_log(first_found, dir);
	array_sort(&list.segments, compare_starts);
	last = list.segments.count;
	while (!first_found && first < last)
		first_found = widen_span(dir_fd, dir, &list.segments.items[first++], start, end);
	while (first_found > 0 && !last_found && first < last)
		last_found = widen_span(dir_fd, dir, &list.segments.items[--last], start, end);
	array_free(&list.segments);
	file_close(&dir_fd);
	return first_found ? MIN(first_found < 0 ? first_found : last_found, 0) : -ENODATA;
}
