#include "store/day.h"

#include "base/checksum.h"
#include "base/clock.h"

#define MIN_SEGMENTS 4

static uint64_t day_of(const struct segment *segment)
{
	return segment->start.wall / DAY;
}

struct day day_at(const struct segment_list *list, const struct segment *first)
{
	const struct segment *end = list->segments.items + list->segments.count, *next = first;
	struct day day = { first, 0, day_of(first) * DAY, (day_of(first) + 1) * DAY,
			   .origin.access = first->access };

	/* The oldest day loses a segment each hour, and its sum would be made as often. */
	if (first > list->segments.items ? day_of(first - 1) == day_of(first) :
					   first->start.wall >= day.start + HOUR)
		return day;
	for (; next < end && day_of(next) == day_of(first); next++) {
		if (segment_level(next) != segment_level(first) || segment_level(next) > 1 ||
		    next->access != first->access || next - first == DAY_MAX_SEGMENTS)
			return day;
		day.origin.size += next->own_size;
		day.origin.modified = checksum_add(day.origin.modified ^ next->modified, next->name,
						   strlen(next->name));
	}
	day.count = next < end && next - first >= MIN_SEGMENTS ? next - first : 0;
	return day;
}

int day_open(const struct day *day, int dir_fd, struct summary_file *file)
{
	file->fd = segment_open_file(dir_fd, day->first, SEGMENT_DAY);
	return file->fd < 0 ? file->fd : summary_check(file, &day->origin);
}

bool day_suits(const struct filter *filter, enum profile_mode mode)
{
	/* The census of waits tells a crowd of threads by its pid. */
	return filter && (filter->merges & DAY_MERGES) == DAY_MERGES &&
	       !filter_has_label(filter, LABEL_PID) && !filter_has_label(filter, LABEL_THREAD) &&
	       !(mode_specs[mode].is_time && filter_has_label(filter, LABEL_COMM));
}
