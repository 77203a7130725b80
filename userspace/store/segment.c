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

static const char *const endings[] = { ".pb.gz",
				       ".coarse1",
				       ".coarse2",
				       ".coarse3",
				       ".coarse4",
				       ".coarse5",
				       [SEGMENT_SUMMARY] = ".summary",
				       [SEGMENT_DAY] = ".day" };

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

static struct segment_name change_ending(const char *name, enum segment_file file)
{
	struct segment_name changed;

	(void)text_format(changed.text, sizeof(changed.text), "%.*s%s", (int)strcspn(name, "."),
			  name, endings[file]);
	return changed;
}

struct segment_name segment_file_name(const struct segment *segment, enum segment_file file)
{
	return change_ending(segment->name, file);
}

int segment_open_file(int dir_fd, const struct segment *segment, enum segment_file file)
{
	int fd = openat(dir_fd, segment_file_name(segment, file).text,
			O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

static bool parse_file_name(const char *name, struct segment *segment)
{
	for (enum segment_file file = 0; file < ARRAY_SIZE(endings); file++) {
		if (strcmp(strchrnul(name, '.'), endings[file]) != 0 ||
		    !segment_parse_name(change_ending(name, SEGMENT_ITSELF).text, segment))
			continue;
		segment->files = 1U << file;
		return true;
	}
	return false;
}

uint64_t segment_time_limit(const struct segment *segment)
{
	return (segment->start.wall / HOUR + 1) * HOUR;
}

static int compare_segments(const void *a, const void *b)
{
	const struct segment *left = a, *right = b;

	return COMPARE(left->sequence, right->sequence) ?:
		       strcmp(left->name, right->name)	?:
							  COMPARE(left->files, right->files);
}

static int read_entries(DIR *dir, enum profile_mode mode, bool wants_all, struct segment_list *list)
{
	for (;;) {
		struct segment segment;
		struct dirent *entry;
		struct stat status;

		errno = 0;
		entry = readdir(dir);
		if (!entry)
			return -errno;
		if (!parse_file_name(entry->d_name, &segment) || segment.mode != mode ||
		    (!wants_all && segment_level(&segment)))
			continue;
		if (fstatat(dirfd(dir), entry->d_name, &status, AT_SYMLINK_NOFOLLOW)) {
			if (errno != ENOENT)
				return -errno;
		} else if (S_ISREG(status.st_mode)) {
			segment.size = segment.own_size = status.st_size;
			segment.access = segment_access(&status);
			segment.modified = file_modified(&status);
			if (array_push(&list->segments, segment))
				return -ENOMEM;
		}
	}
}

/* Makes one entry of the files of a segment, which stand together with the finest first. */
static void join_files(struct segment_list *list)
{
	size_t count = 0;

	array_for_each(file, &list->segments) {
		struct segment *last = &list->segments.items[count - !!count];

		if (!count || strcmp(last->name, file->name) != 0) {
			list->segments.items[count++] = *file;
		} else if (!(last->files & file->files)) {
			last->files |= file->files;
			last->size += file->size;
		}
	}
	list->segments.count = count;
}

static int read_list(int dir_fd, enum profile_mode mode, bool wants_all, struct segment_list *list)
{
	int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), err;
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	list->segments.count = 0;
	if (!dir) {
		err = -errno;
		file_close(&fd);
		return err;
	}
	err = read_entries(dir, mode, wants_all, list);
	/* One pass can come too early for a new name, and too late for the one that it replaces. */
	if (!err && wants_all) {
		rewinddir(dir);
		err = read_entries(dir, mode, wants_all, list);
	}
	closedir(dir);
	array_sort(&list->segments, compare_segments);
	join_files(list);
	return err;
}

int segment_list_read(int dir_fd, enum profile_mode mode, struct segment_list *list)
{
	return read_list(dir_fd, mode, false, list);
}

int segment_list_read_all(int dir_fd, enum profile_mode mode, struct segment_list *list)
{
	return read_list(dir_fd, mode, true, list);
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
