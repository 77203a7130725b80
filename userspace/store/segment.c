#include "store/segment.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"
#define MAX_SECONDS (INT64_MAX / SECOND)

int segment_make_name(struct segment *segment)
{
	time_t seconds = (time_t)(segment->start.wall / SECOND);
	char date[32];
	struct tm fields;

	if (!gmtime_r(&seconds, &fields) || !strftime(date, sizeof(date), TIME_FORMAT, &fields))
		return -ERANGE;
	return text_format(segment->name, sizeof(segment->name),
			   "%s-%s-%" PRIu64 "-%08" PRIx32 "-%llu.pb.gz",
			   profile_mode_name(segment->mode), date, segment->sequence,
			   segment->start.boot, segment->start.uptime / SECOND);
}

static uint64_t parse_field(char **text, int base, uint64_t max)
{
	uint64_t value = **text == '-' ? strtoull(*text + 1, text, base) : 0;

	return MIN(value, max);
}

/* Parses loosely, and then requires that the parts give the same name again. */
bool segment_parse_name(const char *name, struct segment *segment)
{
	char *rest = strchr(name, '-');
	struct tm fields = { 0 };
	time_t seconds;

	rest = rest ? strptime(rest + 1, TIME_FORMAT, &fields) : NULL;
	if (!rest)
		return false;
	seconds = timegm(&fields);
	*segment = (struct segment){ .start.wall = MIN((uint64_t)seconds, MAX_SECONDS) * SECOND };
	segment->sequence = parse_field(&rest, 10, INT64_MAX);
	segment->start.boot = parse_field(&rest, 16, UINT32_MAX);
	segment->start.uptime = parse_field(&rest, 10, UINT32_MAX) * SECOND;
	for (; profile_mode_name(segment->mode); segment->mode++)
		if (!segment_make_name(segment) && !strcmp(segment->name, name))
			return true;
	return false;
}

uint64_t segment_time_limit(const struct segment *segment)
{
	return (segment->start.wall / HOUR + 1) * HOUR;
}

static int compare_segments(const void *a, const void *b)
{
	const struct segment *left = a, *right = b;

	return COMPARE(left->sequence, right->sequence) ?: strcmp(left->name, right->name);
}

static int read_entries(DIR *dir, enum profile_mode mode, struct segment_list *list)
{
	for (;;) {
		struct segment segment;
		struct dirent *entry;
		struct stat status;

		errno = 0;
		entry = readdir(dir);
		if (!entry)
			return -errno;
		if (!segment_parse_name(entry->d_name, &segment) || segment.mode != mode)
			continue;
		if (fstatat(dirfd(dir), segment.name, &status, AT_SYMLINK_NOFOLLOW)) {
			if (errno != ENOENT)
				return -errno;
		} else if (S_ISREG(status.st_mode)) {
			segment.size = status.st_size;
			segment.modified = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
			if (array_push(&list->segments, segment))
				return -ENOMEM;
		}
	}
}

int segment_list_read(int dir_fd, enum profile_mode mode, struct segment_list *list)
{
	int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), err;
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	list->segments.count = 0;
	if (!dir) {
		err = -errno;
		file_close(&fd);
		return err;
	}
	err = read_entries(dir, mode, list);
	closedir(dir);
	array_sort(&list->segments, compare_segments);
	return err;
}

/* Without the mark, a reader may at worst take a write in progress for a torn one. */
void segment_mark_growing(int fd)
{
	(void)fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
}

bool segment_is_growing(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}
