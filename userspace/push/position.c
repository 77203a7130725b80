#include "push/position.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/log.h"
#include "base/options/parse.h"
#include "base/text.h"

#define HEADING "cprof-push position 1"
#define COMPLETE "complete"
#define SPACE " \t\r"
#define MAX_LINE 256
#define MAX_FILE (64 * KIB)

/* SEGMENT INTERVALS, and then one of: complete; STACKS PARTS; STACKS PARTS DONE SPLITS. */
static bool parse_position(struct positions *positions, char *line)
{
	struct position position = { 0 }, *place;
	uint64_t *numbers[] = { &position.intervals, &position.stacks, &position.parts,
				&position.done, &position.splits };
	size_t count = 0;
	char *rest;

	if (!segment_parse_name(strtok_r(line, SPACE, &rest), &position.segment))
		return false;
	for (const char *word; (word = strtok_r(NULL, SPACE, &rest));) {
		if (position.complete || count == ARRAY_SIZE(numbers))
			return false;
		position.complete = count == 1 && !strcmp(word, COMPLETE);
		if (!position.complete && parse_number(word, numbers[count++]))
			return false;
	}
	place = &positions->modes[position.segment.mode];
	if (*place->segment.name || !(position.complete || count == 3 || count == 5))
		return false;
	*place = position;
	return true;
}

size_t positions_parse(struct positions *positions, const char *text, size_t size)
{
	bool has_heading = false;

	*positions = (struct positions){ 0 };
	for (size_t number = 1, at = 0; at < size; number++) {
		const char *end = memchr(text + at, '\n', size - at);
		size_t length = end ? (size_t)(end - text) - at : size - at;
		char line[MAX_LINE] = { 0 };

		if (length >= sizeof(line) || memchr(text + at, '\0', length))
			return number;
		memcpy(line, text + at, length);
		at += length + 1;
		while (length && strchr(SPACE, line[length - 1]))
			line[--length] = '\0';
		if (length &&
		    !(has_heading ? parse_position(positions, line) : !strcmp(line, HEADING)))
			return number;
		has_heading |= length != 0;
	}
	return 0;
}

/* Between intervals it means nothing. */
static uint64_t splits_of(const struct position *position)
{
	return position_is_within_interval(position) ? position->splits : 0;
}

bool positions_equal(const struct positions *left, const struct positions *right)
{
	for (size_t mode = 0; mode < PROFILE_MODE_COUNT; mode++) {
		const struct position *a = &left->modes[mode], *b = &right->modes[mode];

		if (strcmp(a->segment.name, b->segment.name) != 0 || a->intervals != b->intervals ||
		    a->stacks != b->stacks || a->parts != b->parts || a->done != b->done ||
		    splits_of(a) != splits_of(b) || a->complete != b->complete)
			return false;
	}
	return true;
}

void positions_format(const struct positions *positions, struct buffer *out)
{
	buffer_append_string(out, HEADING "\n");
	for (size_t mode = 0; mode < PROFILE_MODE_COUNT; mode++) {
		const struct position *position = &positions->modes[mode];

		if (!*position->segment.name)
			continue;
		buffer_printf(out, "%s %" PRIu64 " ", position->segment.name, position->intervals);
		if (position->complete)
			buffer_append_string(out, COMPLETE);
		else
			buffer_printf(out, "%" PRIu64 " %" PRIu64, position->stacks,
				      position->parts);
		if (!position->complete && (position->done || splits_of(position)))
			buffer_printf(out, " %" PRIu64 " %" PRIu64, position->done,
				      position->splits);
		buffer_append_byte(out, '\n');
	}
}

int positions_save(const struct positions *positions, const char *path)
{
	struct buffer text = { 0 };
	int err;

	positions_format(positions, &text);
	err = text.error ?: atomic_file_write(path, text.data, text.size, ATOMIC_FILE_SYNC);
	buffer_free(&text);
	return err;
}

static int log_unwritable(const char *path, int err)
{
	if (err == -ENOMEM || err == -EMFILE || err == -ENFILE)
		return log_error(err, "cannot start: %s; raise the limit", strerror(-err));
	return log_error(err, "cannot keep the position in %s: %s; give --state a writable file",
			 path, strerror(-err));
}

static int load(struct positions *positions, const char *path)
{
	struct buffer text = { 0 };
	int err = file_read(path, MAX_FILE, &text);
	size_t bad_line = positions_parse(positions, text.data, err ? 0 : text.size);

	buffer_free(&text);
	if (bad_line)
		return log_error(
			-EINVAL,
			"%s:%zu: not a position that this cprof-push wrote; delete the file to send the whole history again",
			path, bad_line);
	if (!err || err == -ENOENT)
		err = positions_save(positions, path);
	return err ? log_unwritable(path, err) : 0;
}

/* The file itself is replaced all the time, so the lock is on another. */
static int lock(const char *path)
{
	char name[PATH_MAX];
	int fd, err = text_format(name, sizeof(name), "%.*s", (int)(text_basename(path) - path),
				  path);

	if (!err && *name)
		(void)mkdir(name, 0700);
	err = err ?: text_format(name, sizeof(name), "%s.lock", path);
	if (err)
		return err;
	fd = open(name, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644);
	if (fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB))
		return fd;
	err = -errno;
	file_close(&fd);
	return err;
}

int positions_open(struct positions *positions, const char *path)
{
	int fd = lock(path), err;

	if (fd == -EWOULDBLOCK)
		return log_error(fd,
				 "another cprof-push is using %s: stop it, or give another --state",
				 path);
	if (fd < 0)
		return log_unwritable(path, fd);
	err = load(positions, path);
	if (err)
		close(fd);
	return err ?: fd;
}
